import type { ReactNode } from "react";
import { Checkbox, TextField } from "../ui/form.tsx";
import { ColumnChecks, ColumnSettings } from "./column-fields.tsx";
import { APPEND, hasLog, isIncremental, MIRROR } from "./modes.ts";
import { type ChoiceProps, fullName, withMode } from "./selection.ts";
import { TransformList } from "./transform-list.tsx";
import { OUTBOX_FIELDS } from "./transforms.ts";

function OutboxFields({ table, choice, onChange }: ChoiceProps): ReactNode {
  const { outbox } = choice;
  const toggle = (isOn: boolean): void =>
    onChange({ ...withMode(table, choice, APPEND), outbox: isOn ? {} : undefined, initialCopy: !isOn });
  return (
    <>
      <Checkbox
        label="This table is an outbox"
        description="Each inserted row becomes one message, with its payload as the value, even if the row is deleted at once."
        checked={Boolean(outbox)}
        onChange={toggle}
      />
      {outbox && (
        <div className="panel grid gap-3 p-3 *:first:col-span-full @xl:grid-cols-2 @4xl:grid-cols-4">
          <ColumnSettings
            table={table}
            settings={OUTBOX_FIELDS}
            values={outbox}
            onChange={(changed) => onChange({ ...choice, outbox: changed })}
          />
          <fieldset className="col-span-full min-w-0">
            <legend className="mb-1.5 font-medium">More columns to send as headers</legend>
            <ColumnChecks
              table={table}
              chosen={outbox.headerFields ?? []}
              onChange={(headerFields) => onChange({ ...choice, outbox: { ...outbox, headerFields } })}
            />
          </fieldset>
        </div>
      )}
    </>
  );
}

export function StreamOptions({ takesEvents, ...props }: ChoiceProps & { readonly takesEvents: boolean }): ReactNode {
  const { table, choice, onChange } = props;
  const readsLog = hasLog(table) && isIncremental(choice.syncMode);
  const canAdopt = hasLog(table) && choice.syncMode === MIRROR;
  return (
    <fieldset
      aria-label={`Options of ${fullName(choice)}`}
      className="min-w-0 divide-y rounded-lg bg-sunken *:p-3 @xl:ml-7"
    >
      <TransformList {...props} />
      <div className="space-y-3">
        <Checkbox
          label="Start at the present"
          description={
            readsLog
              ? "No first copy is made, so only later changes arrive. A backfill can fetch the older rows."
              : "Only a stream that reads changes from the source's log can skip its first copy."
          }
          disabled={!readsLog}
          checked={choice.initialCopy === false}
          onChange={(isOn) => onChange({ ...choice, initialCopy: !isOn, adopt: false })}
        />
        <Checkbox
          label="Adopt an existing table"
          description={
            canAdopt
              ? "Takes over a table of this name that another tool filled, by comparing it with the source and mending it in place. Rows that the source lacks are deleted. Stop the other tool first."
              : "Only a mirror that reads changes from the source's log can take over a table."
          }
          disabled={!canAdopt}
          checked={Boolean(choice.adopt)}
          onChange={(adopt) => onChange({ ...choice, adopt, initialCopy: true })}
        />
        {((takesEvents && hasLog(table)) || choice.outbox) && <OutboxFields {...props} />}
      </div>
      {!choice.outbox && (
        <div className="*:max-w-md">
          <TextField
            label="Name at the destination"
            optional
            placeholder={choice.name}
            value={choice.destinationObjectName ?? ""}
            onChange={(name) => onChange({ ...choice, destinationObjectName: name || undefined })}
          />
        </div>
      )}
    </fieldset>
  );
}
