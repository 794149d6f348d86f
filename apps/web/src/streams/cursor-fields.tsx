import type { ReactNode } from "react";
import { Select } from "../ui/form.tsx";
import { Prose } from "../ui/notice.tsx";
import { ColumnChecks } from "./column-fields.tsx";
import { MIRROR } from "./modes.ts";
import { type ChoiceProps, fullName, lacksKey, type StreamChoice, withLockedColumns } from "./selection.ts";

function KeyChoice({ table, choice, onChange }: ChoiceProps): ReactNode {
  return (
    <fieldset aria-label={`Key of ${fullName(choice)}`} className="flex min-w-0 gap-3">
      <span className="w-12 shrink-0 font-medium">Key</span>
      <div className="min-w-0 flex-1 space-y-1.5">
        <ColumnChecks
          table={table}
          chosen={choice.primaryKey ?? []}
          onChange={(primaryKey) => onChange({ ...choice, primaryKey })}
        />
        <p className={`text-xs ${lacksKey(choice) ? "font-medium text-warn" : "text-muted"}`}>
          It has no primary key. Choose the columns that tell its rows apart.
        </p>
      </div>
    </fieldset>
  );
}

function CursorChoice({ table, choice, onChange }: ChoiceProps): ReactNode {
  const types = new Map(table.columns.map(({ name, type }) => [name, type]));
  return (
    <>
      <div className="min-w-0 flex-1 @xl:w-84 @xl:flex-none">
        <Select
          aria-label={`Cursor of ${fullName(choice)}`}
          value={choice.cursorField}
          onChange={(cursorField) => onChange({ ...choice, cursorField })}
        >
          {[...new Set([...table.cursorCandidates, choice.cursorField!])].map((name) => (
            <option key={name} value={name}>
              {name} ({types.get(name) ?? "no longer there"})
            </option>
          ))}
        </Select>
      </div>
      <p className="min-w-0 flex-1 basis-64 text-xs text-muted">
        <span className="font-medium text-warn">Deletes are not seen,</span> nor is an update that does not raise this
        column. Use a time that every write sets, or an id if rows never change.
      </p>
    </>
  );
}

function OwnCursor({ table: { defaultCursorField } }: Pick<ChoiceProps, "table">): ReactNode {
  const by = defaultCursorField.length > 0 ? `, by \`${defaultCursorField.join(".")}\`` : "";
  return (
    <p className="min-w-0 flex-1 text-xs text-muted">
      <Prose text={`The connector finds new rows itself${by}. Deletes are not seen.`} />
    </p>
  );
}

/** How a stream finds its new rows on a source without CDC. */
export function CursorFields({ table, choice, onChange }: ChoiceProps): ReactNode {
  const props = { table, choice, onChange: (changed: StreamChoice) => onChange(withLockedColumns(table, changed)) };
  return (
    <div className="ml-7 space-y-3 rounded-lg bg-sunken p-3">
      <div className="flex flex-wrap items-center gap-x-3 gap-y-2">
        <span className="w-12 shrink-0 font-medium">Cursor</span>
        {table.sourceDefinedCursorField ? <OwnCursor table={table} /> : <CursorChoice {...props} />}
      </div>
      {choice.syncMode === MIRROR && table.sourceDefinedPrimaryKey.length === 0 && <KeyChoice {...props} />}
    </div>
  );
}
