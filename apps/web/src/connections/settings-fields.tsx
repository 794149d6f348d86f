import type { Connection, ConnectionPatchRequest } from "@rowtide/control/api-types";
import type { ReactNode } from "react";
import { Field, Select, TextField } from "../ui/form.tsx";
import { joinCron, splitCron } from "./schedule.ts";
import { type ScheduleDraft, ScheduleFields } from "./schedule-fields.tsx";

// biome-ignore lint/suspicious/noTemplateCurlyInString: this is the API's own placeholder.
const SOURCE_NAMESPACE = "${SOURCE_NAMESPACE}";

const CHOICES = {
  namespaceDefinition: {
    label: "Namespace",
    description: "The schema that the tables go into. Files have none.",
    options: { destination: "The destination's own", source: "The same as at the source", custom_format: "Custom" },
  },
  nonBreakingSchemaUpdatesBehavior: {
    label: "New columns",
    description: "What happens when a column is added at the source.",
    options: { propagate_columns: "Add them at the destination", ignore: "Leave them out" },
  },
};

export interface SettingsDraft extends Pick<Connection, "name" | "prefix" | keyof typeof CHOICES> {
  readonly namespaceFormat: string;
  readonly schedule: ScheduleDraft;
}

/** The settings of a connection, or those that a new one starts from. */
export function toSettingsDraft(connection?: Connection): SettingsDraft {
  const { scheduleType = "manual", cronExpression } = connection?.schedule ?? {};
  const cron = cronExpression
    ? splitCron(cronExpression)
    : { fields: "0 * * * *", timeZone: new Intl.DateTimeFormat().resolvedOptions().timeZone };
  return {
    name: connection?.name ?? "",
    prefix: connection?.prefix ?? "",
    namespaceDefinition: connection?.namespaceDefinition ?? "destination",
    namespaceFormat: connection?.namespaceFormat ?? SOURCE_NAMESPACE,
    nonBreakingSchemaUpdatesBehavior: connection?.nonBreakingSchemaUpdatesBehavior ?? "propagate_columns",
    schedule: { scheduleType, ...cron },
  };
}

export function toSettingsRequest({ schedule, namespaceFormat, ...rest }: SettingsDraft): ConnectionPatchRequest {
  const { scheduleType } = schedule;
  return {
    ...rest,
    namespaceFormat: rest.namespaceDefinition === "custom_format" ? namespaceFormat : undefined,
    schedule: { scheduleType, cronExpression: scheduleType === "cron" ? joinCron(schedule) : undefined },
  };
}

interface SettingsFieldsProps {
  readonly draft: SettingsDraft;
  readonly defaultName?: string;
  readonly onChange: (draft: SettingsDraft) => void;
}

export function SettingsFields({ draft, defaultName, onChange }: SettingsFieldsProps): ReactNode {
  const bound = (key: Exclude<keyof SettingsDraft, "schedule">): { value: string; onChange(value: string): void } => ({
    value: draft[key],
    onChange: (value) => onChange({ ...draft, [key]: value }),
  });
  const choice = (key: keyof typeof CHOICES): ReactNode => (
    <Field label={CHOICES[key].label} description={CHOICES[key].description} path={[key]}>
      {(control) => (
        <Select {...control} {...bound(key)}>
          {Object.entries(CHOICES[key].options).map(([value, label]) => (
            <option key={value} value={value}>
              {label}
            </option>
          ))}
        </Select>
      )}
    </Field>
  );
  return (
    <div className="panel divide-y">
      <div className="p-4">
        <TextField label="Name" path={["name"]} placeholder={defaultName} {...bound("name")} />
      </div>
      <ScheduleFields schedule={draft.schedule} onChange={(schedule) => onChange({ ...draft, schedule })} />
      <div className="grid gap-4 p-4 @2xl:grid-cols-3">
        <TextField
          label="Prefix"
          path={["prefix"]}
          description="Goes in front of each table's or file's name."
          optional
          {...bound("prefix")}
        />
        <div className="space-y-4">
          {choice("namespaceDefinition")}
          {draft.namespaceDefinition === "custom_format" && (
            <TextField
              label="Custom namespace"
              path={["namespaceFormat"]}
              description={`${SOURCE_NAMESPACE} stands for the table's own.`}
              {...bound("namespaceFormat")}
            />
          )}
        </div>
        {choice("nonBreakingSchemaUpdatesBehavior")}
      </div>
    </div>
  );
}
