import dynamic from "next/dynamic";
import type { ComponentProps, ReactNode, RefObject } from "react";
import type { ApiError } from "../api/client.ts";
import { type ControlProps, Field } from "../ui/form.tsx";
import { Prose } from "../ui/notice.tsx";
import type { SqlEditorHandle } from "./sql-editor.tsx";

// CodeMirror is large, and links to this page would have every other page fetch it ahead.
const SqlEditor = dynamic(() => import("./sql-editor.tsx"), {
  ssr: false,
  loading: () => <div className="control h-56" />,
});

const ABOUT = "PostgreSQL's SQL. Tab completes a name, and Ctrl or ⌘ with Enter previews the result.";

type Passed = Omit<ComponentProps<typeof SqlEditor>, keyof ControlProps | "editor" | "fault" | "faultAt">;

interface SqlFieldProps extends Passed {
  readonly editor: RefObject<SqlEditorHandle | null>;
  /** Has a position in `sql`. */
  readonly fault: ApiError | undefined;
}

function placeIn(sql: string, position: number): string {
  const lines = sql.slice(0, position).split("\n");
  return `Line ${lines.length}, column ${lines.at(-1)!.length + 1}`;
}

export function SqlField({ fault, ...props }: SqlFieldProps): ReactNode {
  const { sql, editor } = props;
  const remedy = fault && (
    <>
      <button type="button" className="link" onClick={() => editor.current?.goTo(fault.position!)}>
        {placeIn(sql, fault.position!)}
      </button>
      . <Prose text={fault.hint ?? ""} />
    </>
  );
  return (
    <Field label="SQL" path={fault ? undefined : ["sql"]} error={fault?.message} description={remedy ?? ABOUT}>
      {(control) => <SqlEditor {...control} {...props} fault={fault?.message} faultAt={fault?.position} />}
    </Field>
  );
}
