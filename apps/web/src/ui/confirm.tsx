import { useMutation } from "@tanstack/react-query";
import { Trash2 } from "lucide-react";
import { AlertDialog } from "radix-ui";
import { type ReactNode, type RefObject, useRef, useState } from "react";
import { Button } from "./button.tsx";
import { ErrorNotice } from "./notice.tsx";

export interface Confirmation {
  readonly title: string;
  /** What will be lost, and what will not. */
  readonly consequence: string;
  readonly verb: string;
  readonly run: () => Promise<unknown>;
}

export interface DialogProps {
  /** Gets the focus back. */
  readonly opener: RefObject<HTMLElement | null>;
  readonly onClose: () => void;
}

export function Confirm({ title, consequence, verb, run, opener, onClose }: Confirmation & DialogProps): ReactNode {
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
                <Button>Cancel</Button>
              </AlertDialog.Cancel>
              <Button variant="danger" busy={action.isPending} onClick={() => action.mutate()}>
                {verb}
              </Button>
            </div>
          </AlertDialog.Content>
        </AlertDialog.Overlay>
      </AlertDialog.Portal>
    </AlertDialog.Root>
  );
}

export function DeleteButton({ label, ...confirmation }: Confirmation & { readonly label?: string }): ReactNode {
  const [isAsking, setIsAsking] = useState(false);
  const button = useRef<HTMLButtonElement>(null);
  return (
    <>
      <Button ref={button} icon={Trash2} aria-label={label} onClick={() => setIsAsking(true)}>
        {confirmation.verb}
      </Button>
      {isAsking && <Confirm {...confirmation} opener={button} onClose={() => setIsAsking(false)} />}
    </>
  );
}
