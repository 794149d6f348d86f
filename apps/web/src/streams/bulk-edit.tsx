import type { StreamProperties, SyncMode } from "@rowtide/control/api-types";
import type { ReactNode } from "react";
import { Select } from "../ui/form.tsx";
import { MODE_ORDER, MODES } from "./modes.ts";
import { type StreamChoice, withColumn, withColumns, withHash, withMode } from "./selection.ts";

/** A column's option starts with its edit's mark, so that no name can be taken for another option. */
const COLUMN_EDITS = [
  {
    mark: "-",
    group: "Leave out",
    verb: "",
    edit: (table, choice, column) => withColumn(table, choice, column, false),
  },
  { mark: "#", group: "Hash", verb: "Hash ", edit: withHash },
] satisfies { mark: string; group: string; verb: string; edit: typeof withHash }[];
const EVERY_COLUMN = "all";
const MAX_COLUMN_OPTIONS = 500;

interface BulkEditProps {
  /** Those that are chosen and fit the search. */
  readonly tables: readonly StreamProperties[];
  readonly onEdit: (edit: (table: StreamProperties, choice: StreamChoice) => StreamChoice) => void;
}

export function BulkEdit({ tables, onEdit }: BulkEditProps): ReactNode {
  const columns = [...new Set(tables.flatMap((table) => table.columns.map(({ name }) => name)))].sort();
  const shared = { value: "", disabled: tables.length === 0 };
  const editColumns = (option: string): void => {
    const { edit } = COLUMN_EDITS.find(({ mark }) => option.startsWith(mark)) ?? {};
    onEdit((table, choice) => (edit ? edit(table, choice, option.slice(1)) : withColumns(table, choice, () => true)));
  };
  return (
    <div className="grid w-full grid-cols-2 gap-3 @2xl:w-auto @2xl:grid-cols-[10rem_13.5rem]">
      <Select {...shared} aria-label="Set the columns of the selected streams" onChange={editColumns}>
        <option value="" hidden>
          Set columns…
        </option>
        <option value={EVERY_COLUMN}>Include every column</option>
        {COLUMN_EDITS.map(({ mark, group, verb }) => (
          <optgroup key={mark} label={group}>
            {columns.slice(0, MAX_COLUMN_OPTIONS).map((name) => (
              <option key={name} value={mark + name}>
                {verb + name}
              </option>
            ))}
            {columns.length > MAX_COLUMN_OPTIONS && <option disabled>Narrow the search to see the rest</option>}
          </optgroup>
        ))}
      </Select>
      <Select
        {...shared}
        aria-label="Set the mode of the selected streams"
        onChange={(mode) => onEdit((table, choice) => withMode(table, choice, mode as SyncMode))}
      >
        <option value="" hidden>
          Set mode…
        </option>
        {MODE_ORDER.map((mode) => {
          const able = tables.filter(({ syncModes }) => syncModes.includes(mode)).length;
          return (
            <option key={mode} value={mode} disabled={able === 0}>
              {MODES[mode].label}
              {able < tables.length && ` (${able} of ${tables.length} can)`}
            </option>
          );
        })}
      </Select>
    </div>
  );
}
