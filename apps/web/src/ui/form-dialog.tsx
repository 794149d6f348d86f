import { Dialog } from "radix-ui";
import type { PropsWithChildren, ReactNode } from "react";
import type { DialogProps } from "./dialog-button.tsx";

interface FormDialogProps extends DialogProps, PropsWithChildren {
  readonly title: string;
  readonly description: string;
}

export function FormDialog({ title, description, opener, onClose, children }: FormDialogProps): ReactNode {
  return (
    <Dialog.Root open onOpenChange={onClose}>
      <Dialog.Portal>
        <Dialog.Overlay className="overlay">
          <Dialog.Content
            className="dialog max-w-xl"
            onCloseAutoFocus={() => opener.current?.focus()}
            // A stray click must not throw away what was typed.
            onPointerDownOutside={(event) => event.preventDefault()}
          >
            <Dialog.Title className="text-base font-semibold">{title}</Dialog.Title>
            <Dialog.Description className="text-muted">{description}</Dialog.Description>
            {children}
          </Dialog.Content>
        </Dialog.Overlay>
      </Dialog.Portal>
    </Dialog.Root>
  );
}
