import type { PropsWithChildren, ReactNode } from "react";
import { type CheckedSave, SaveButtons } from "../checks/checked-save.tsx";
import { Checklist } from "../checks/checklist.tsx";
import { Form } from "../ui/form.tsx";

interface CheckedFormProps extends PropsWithChildren {
  readonly saving: CheckedSave;
  readonly label: string;
  readonly otherAction?: ReactNode;
}

function scrollIntoView(element: HTMLElement | null): void {
  element?.scrollIntoView({ block: "nearest" });
}

/** A form whose checklist appears only when it has something to say. */
export function CheckedForm({ saving, label, otherAction, children }: CheckedFormProps): ReactNode {
  const { result } = saving.checklist;
  const concerns = result?.findings.filter(({ status }) => status !== "passed") ?? [];
  return (
    <Form
      error={saving.error}
      onSubmit={() => saving.run("save")}
      actions={
        <>
          <SaveButtons saving={saving} label={label} />
          {otherAction}
        </>
      }
    >
      {children}
      {result && concerns.length > 0 && !saving.isSaved && (
        <div ref={scrollIntoView} className="scroll-mb-20">
          <Checklist {...saving.checklist} result={{ ...result, findings: concerns }} />
        </div>
      )}
    </Form>
  );
}
