import { type PropsWithChildren, type ReactNode, useEffect, useRef } from "react";
import { type CheckedSave, SaveButtons } from "../checks/checked-save.tsx";
import { Checklist } from "../checks/checklist.tsx";
import { Form } from "../ui/form.tsx";

interface CheckedFormProps extends PropsWithChildren {
  readonly saving: CheckedSave;
  readonly label: string;
  readonly otherAction?: ReactNode;
  readonly isLong?: boolean;
}

/** A form whose checklist appears only when it has something to say. */
export function CheckedForm({ saving, label, otherAction, isLong, children }: CheckedFormProps): ReactNode {
  const { result } = saving.checklist;
  const checklist = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (result) checklist.current?.scrollIntoView({ block: "nearest" });
  }, [result]);
  return (
    <Form
      isLong={isLong}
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
      <div ref={checklist} className="scroll-mb-20 empty:hidden">
        {!saving.isSaved && <Checklist {...saving.checklist} isBrief />}
      </div>
    </Form>
  );
}
