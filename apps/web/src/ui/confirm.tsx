import { useMutation } from "@tanstack/react-query";
import { type LucideIcon, Trash2 } from "lucide-react";
import { AlertDialog } from "radix-ui";
import type { ReactNode } from "react";
import { Button } from "./button.tsx";
import { DialogButton, type DialogProps } from "./dialog-button.tsx";
import { ErrorNotice } from "./notice.tsx";

export interface Confirmation {
  readonly title: string;
  /** What will be lost, and what will not. */
  readonly consequence: string;
  readonly verb: string;
  /** The way out, where "Cancel" would be mistaken for the verb. */
  readonly dismissal?: string;
  /** Nothing is lost, so the button does not warn. */
  readonly isHarmless?: boolean;
  /** It cannot be done now, and `consequence` says why. */
  readonly isBlocked?: boolean;
  readonly run: () => Promise<unknown>;
}

export function Confirm(props: Confirmation & DialogProps): ReactNode {
  const { title, consequence, verb, dismissal = "Cancel", isHarmless, isBlocked, run, opener, onClose } = props;
  const action = useMutation({ mutationFn: run, onSuccess: onClose });
  return (
    <AlertDialog.Root open onOpenChange={onClose}>
      <AlertDialog.Portal>
        <AlertDialog.Overlay className="overlay">
          <AlertDialog.Content className="dialog max-w-md" onCloseAutoFocus={() => opener.current?.focus()}>
            <AlertDialog.Title className="text-base font-semibold">{title}</AlertDialog.Title>
            <AlertDialog.Description className="text-muted">{consequence}</AlertDialog.Description>
            <ErrorNotice error={action.error} />
            <div className="flex justify-end gap-2 pt-2">
              <AlertDialog.Cancel asChild>
                <Button>{dismissal}</Button>
              </AlertDialog.Cancel>
              <Button
                variant={isHarmless ? "primary" : "danger"}
                disabled={isBlocked}
                busy={action.isPending}
                onClick={() => action.mutate()}
              >
                {verb}
              </Button>
            </div>
          </AlertDialog.Content>
        </AlertDialog.Overlay>
      </AlertDialog.Portal>
    </AlertDialog.Root>
  );
}

interface ConfirmButtonProps extends Confirmation {
  readonly icon: LucideIcon;
  readonly label?: string;
  readonly disabled?: boolean;
}

export function ConfirmButton({ icon, label, disabled, ...confirmation }: ConfirmButtonProps): ReactNode {
  return (
    <DialogButton
      {...{ icon, disabled }}
      aria-label={label}
      dialog={(closing) => <Confirm {...confirmation} {...closing} />}
    >
      {confirmation.verb}
    </DialogButton>
  );
}

export function DeleteButton(props: Omit<ConfirmButtonProps, "icon">): ReactNode {
  return <ConfirmButton icon={Trash2} {...props} />;
}
