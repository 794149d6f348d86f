import type { StreamProperties } from "@rowtide/control/api-types";
import type { ReactNode } from "react";
import { Select } from "../ui/form.tsx";
import { MIRROR } from "./modes.ts";
import { fullName, lacksKey, type StreamChoice, withLockedColumns } from "./selection.ts";

interface CursorFieldsProps {
  readonly table: StreamProperties;
  readonly choice: StreamChoice;
  readonly onChange: (choice: StreamChoice) => void;
}

function KeyChoice({ table, choice, onChange }: CursorFieldsProps): ReactNode {
  const key = choice.primaryKey ?? [];
  const toggle = (column: string, isKey: boolean): void =>
    onChange({ ...choice, primaryKey: isKey ? [...key, column] : key.filter((name) => name !== column) });
  return (
    <fieldset aria-label={`Key of ${fullName(choice)}`} className="flex min-w-0 gap-3">
      <span className="w-12 shrink-0 font-medium">Key</span>
      <div className="min-w-0 flex-1 space-y-1.5">
        <div className="flex max-h-32 flex-wrap gap-x-5 gap-y-1.5 overflow-y-auto">
          {table.columns.map(({ name }) => (
            <label key={name} className="flex min-w-0 items-center gap-2 wrap-anywhere">
              <input
                type="checkbox"
                checked={key.includes(name)}
                onChange={(event) => toggle(name, event.target.checked)}
              />
              {name}
            </label>
          ))}
        </div>
        <p className={`text-xs ${lacksKey(choice) ? "font-medium text-warn" : "text-muted"}`}>
          It has no primary key. Choose the columns that tell its rows apart.
        </p>
      </div>
    </fieldset>
  );
}

/** How a stream finds its new rows on a source without CDC. */
export function CursorFields({ table, choice, onChange }: CursorFieldsProps): ReactNode {
  const change = (changed: StreamChoice): void => onChange(withLockedColumns(table, changed));
  const types = new Map(table.columns.map(({ name, type }) => [name, type]));
  return (
    <div className="ml-7 space-y-3 rounded-lg bg-sunken p-3">
      <div className="flex flex-wrap items-center gap-x-3 gap-y-2">
        <span className="w-12 shrink-0 font-medium">Cursor</span>
        <div className="min-w-0 flex-1 @xl:w-84 @xl:flex-none">
          <Select
            aria-label={`Cursor of ${fullName(choice)}`}
            value={choice.cursorField}
            onChange={(cursorField) => change({ ...choice, cursorField })}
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
      </div>
      {choice.syncMode === MIRROR && table.sourceDefinedPrimaryKey.length === 0 && (
        <KeyChoice table={table} choice={choice} onChange={change} />
      )}
    </div>
  );
}
