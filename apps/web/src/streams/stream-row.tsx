import type { StreamProperties, SyncMode } from "@rowtide/control/api-types";
import { KeyRound } from "lucide-react";
import type { ComponentProps, ReactNode } from "react";
import { formatCount } from "../format.ts";
import { Copyable } from "../ui/copyable.tsx";
import { Expander } from "../ui/disclosure.tsx";
import { Checkbox, Select } from "../ui/form.tsx";
import { Prose } from "../ui/notice.tsx";
import { CursorFields } from "./cursor-fields.tsx";
import { hasLog, isIncremental, MODE_ORDER, MODES } from "./modes.ts";
import {
  type ChoiceProps,
  defaultChoice,
  fullName,
  hasColumn,
  lockedColumns,
  nameOf,
  optionsOf,
  type StreamChoice,
  withColumn,
  withMode,
} from "./selection.ts";
import { StreamName } from "./stream-name.tsx";
import { StreamOptions } from "./stream-options.tsx";

export type Panel = "columns" | "options";

interface StreamRowProps {
  readonly table: StreamProperties;
  readonly choice: StreamChoice | undefined;
  readonly takesEvents: boolean;
  readonly tabIndex: number | undefined;
  /** Those that are open. */
  readonly panels: readonly Panel[];
  readonly onPanels: (panels: readonly Panel[]) => void;
  readonly onChange: (choice: StreamChoice | undefined) => void;
}

function Columns({ table, choice, onChange }: ChoiceProps): ReactNode {
  const locked = lockedColumns(table, choice);
  const key = choice.primaryKey ?? table.sourceDefinedPrimaryKey.flat();
  const names = table.columns.map(({ name }) => name);
  return (
    <fieldset
      aria-label={`Columns of ${fullName(choice)}`}
      className="ml-7 grid min-w-0 grid-cols-[repeat(auto-fill,minmax(min(16rem,100%),1fr))] gap-x-6 gap-y-2 rounded-lg bg-sunken p-3"
    >
      {table.columns.map(({ name, type }) => (
        <label key={name} className="flex items-center gap-2">
          <input
            type="checkbox"
            checked={hasColumn(choice, name)}
            disabled={locked.includes(name)}
            onChange={(event) => onChange(withColumn(table, choice, name, event.target.checked))}
          />
          <span className="min-w-0 wrap-anywhere">{name}</span>{" "}
          {key.includes(name) && <KeyRound role="img" aria-label="key" className="size-3.5 text-muted" />}
          <span className="min-w-0 flex-1 truncate font-mono text-xs text-muted">{type}</span>
        </label>
      ))}
      <div className="col-span-full border-t pt-2.5">
        <Checkbox
          label="Also sync columns that are added later"
          description="A list of chosen columns never grows. To leave out some and still get new ones, exclude them under Options."
          checked={!choice.columns}
          disabled={!names.every((name) => hasColumn(choice, name))}
          onChange={(isOn) => onChange({ ...choice, columns: isOn ? undefined : names })}
        />
      </div>
    </fieldset>
  );
}

export function StreamRow({
  table,
  choice,
  takesEvents,
  tabIndex,
  panels,
  onPanels,
  onChange,
}: StreamRowProps): ReactNode {
  const opening = (panel: Panel): ComponentProps<typeof Expander> => ({
    tabIndex,
    disabled: !choice,
    "aria-expanded": panels.includes(panel),
    onClick: () => onPanels(panels.includes(panel) ? panels.filter((other) => other !== panel) : [...panels, panel]),
  });
  const options = choice ? optionsOf(choice) : [];
  const { kind, columns, estimatedRows, captureObstacle: obstacle, syncModes } = table;
  const { syncMode, columns: chosenColumns } = choice ?? defaultChoice(table);
  const name = nameOf(table);
  const unchosen = choice ? "" : "@max-xl:hidden";
  const size = estimatedRows ? `about ${formatCount(estimatedRows, "row")}` : "";
  return (
    <div className="space-y-2 px-4 py-2.5 @xl:py-1.5 @xl:has-[>:nth-child(2)]:pb-3">
      <div className="flex flex-wrap items-center gap-x-3 gap-y-2">
        <label className="flex min-w-0 grow basis-full @xl:basis-0 cursor-pointer items-center gap-3">
          <input
            type="checkbox"
            tabIndex={tabIndex}
            aria-label={fullName(name)}
            checked={Boolean(choice)}
            onChange={() => onChange(choice ? undefined : defaultChoice(table))}
          />
          <StreamName {...name} />
          <span className="ml-auto shrink-0 text-xs text-muted tabular-nums">{kind === "view" ? "view" : size}</span>
        </label>
        <div className={`ml-7 flex justify-end gap-3 @xl:ml-0 @xl:min-w-52 ${unchosen}`}>
          <Expander {...opening("columns")}>
            {chosenColumns && `${chosenColumns.length} of `}
            {formatCount(columns.length, "column")}
          </Expander>
          <Expander aria-label={`Options for ${fullName(name)}`} {...opening("options")}>
            Options
          </Expander>
        </div>
        <div className={`min-w-0 flex-1 basis-48 @max-xl:ml-7 @xl:w-54 @xl:flex-none ${unchosen}`}>
          <Select
            tabIndex={tabIndex}
            aria-label={`Mode of ${fullName(name)}`}
            disabled={!choice || Boolean(choice.outbox)}
            value={syncMode}
            onChange={(mode) => onChange(withMode(table, choice!, mode as SyncMode))}
          >
            {MODE_ORDER.filter((mode) => mode === syncMode || syncModes.includes(mode)).map((mode) => (
              <option key={mode} value={mode}>
                {MODES[mode].label}
              </option>
            ))}
          </Select>
        </div>
      </div>
      {options.length > 0 && (
        <p className="-mt-2 ml-7 text-xs text-accent first-letter:uppercase">{options.join(" · ")}</p>
      )}
      {obstacle && (
        <div className="ml-7 space-y-1.5">
          <p className="text-xs text-muted">
            <span className="font-medium text-warn">No CDC.</span> {obstacle.message} <Prose text={obstacle.hint} />
          </p>
          {obstacle.sql && <Copyable label={`SQL for ${fullName(name)}`} text={obstacle.sql} />}
        </div>
      )}
      {choice && isIncremental(syncMode) && !hasLog(table) && <CursorFields {...{ table, choice, onChange }} />}
      {choice && panels.includes("columns") && <Columns table={table} choice={choice} onChange={onChange} />}
      {choice && panels.includes("options") && <StreamOptions {...{ table, choice, takesEvents, onChange }} />}
    </div>
  );
}
