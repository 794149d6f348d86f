import type { Connection, ConnectionPatchRequest } from "@rowtide/control/api-types";
import { Columns3, EyeOff, Grid2x2Plus, Pause } from "lucide-react";
import type { ReactNode } from "react";
import { SignalFields } from "../backfill/signal-fields.tsx";
import { RouteFields } from "../routes/route-fields.tsx";
import type { Named } from "../streams/selection.ts";
import { type Choice, ChoiceCards } from "../ui/choice-cards.tsx";
import { Field, Select, TextField } from "../ui/form.tsx";
import { joinCron, splitCron } from "./schedule.ts";
import { type ScheduleDraft, ScheduleFields } from "./schedule-fields.tsx";

// biome-ignore lint/suspicious/noTemplateCurlyInString: this is the API's own placeholder.
const SOURCE_NAMESPACE = "${SOURCE_NAMESPACE}";

const NAMESPACES = {
  destination: "The destination's own",
  source: "The same as at the source",
  custom_format: "Custom",
};

const SCHEMA_POLICIES: readonly Choice[] = [
  {
    value: "propagate_columns",
    title: "Follow column changes",
    description:
      "Columns that are added, renamed or retyped change at the destination too. New tables are only reported.",
    icon: Columns3,
  },
  {
    value: "propagate_fully",
    title: "Follow all changes",
    description: "The same, and each new table is synced too, with all its columns. Tables that you left out stay out.",
    icon: Grid2x2Plus,
  },
  {
    value: "disable_connection",
    title: "Pause for review",
    description: "Any change pauses the connection. Nothing more is synced until you approve it.",
    icon: Pause,
  },
  {
    value: "ignore",
    title: "Only report",
    description: "Syncing goes on, and new columns and tables are left out.",
    icon: EyeOff,
  },
];

type Copied = "name" | "prefix" | "namespaceDefinition" | "nonBreakingSchemaUpdatesBehavior" | "routes";

export interface SettingsDraft extends Pick<Connection, Copied> {
  readonly namespaceFormat: string;
  readonly schedule: ScheduleDraft;
  /** With no name, there is none. */
  readonly signalTable: Named;
}

/** The settings of a connection, or those that a new one starts from. */
export function toSettingsDraft(connection?: Connection): SettingsDraft {
  const {
    scheduleType = "manual",
    cronExpression,
    refreshSeconds = 3600,
    pollSeconds = 10,
  } = connection?.schedule ?? {};
  const cron = cronExpression
    ? splitCron(cronExpression)
    : { fields: "0 * * * *", timeZone: new Intl.DateTimeFormat().resolvedOptions().timeZone };
  return {
    name: connection?.name ?? "",
    prefix: connection?.prefix ?? "",
    namespaceDefinition: connection?.namespaceDefinition ?? "destination",
    namespaceFormat: connection?.namespaceFormat ?? SOURCE_NAMESPACE,
    nonBreakingSchemaUpdatesBehavior: connection?.nonBreakingSchemaUpdatesBehavior ?? "propagate_columns",
    schedule: { scheduleType, ...cron, refreshSeconds: `${refreshSeconds}`, pollSeconds: `${pollSeconds}` },
    routes: connection?.routes ?? [],
    signalTable: { namespace: "", name: "", ...connection?.signalTable },
  };
}

function toSchedule(schedule: ScheduleDraft): ConnectionPatchRequest["schedule"] {
  const { scheduleType } = schedule;
  if (scheduleType === "manual") return { scheduleType };
  if (scheduleType === "cron") return { scheduleType, cronExpression: joinCron(schedule) };
  // What is no number goes as zero, which the API refuses at its field.
  const seconds = (typed: string): number => (Number.isFinite(Number(typed)) ? Number(typed) : 0);
  return { scheduleType, refreshSeconds: seconds(schedule.refreshSeconds), pollSeconds: seconds(schedule.pollSeconds) };
}

export function toSettingsRequest(draft: SettingsDraft): ConnectionPatchRequest {
  const { schedule, namespaceFormat, signalTable, ...rest } = draft;
  return {
    ...rest,
    namespaceFormat: rest.namespaceDefinition === "custom_format" ? namespaceFormat : undefined,
    schedule: toSchedule(schedule),
    signalTable: signalTable.name.trim()
      ? { name: signalTable.name, namespace: signalTable.namespace.trim() || undefined }
      : null,
  };
}

interface SettingsFieldsProps {
  readonly draft: SettingsDraft;
  readonly sourceType: string;
  readonly streams: readonly Named[];
  readonly defaultName?: string;
  readonly onChange: (draft: SettingsDraft) => void;
}

export function SettingsFields({ draft, sourceType, streams, defaultName, onChange }: SettingsFieldsProps): ReactNode {
  const bound = (
    key: Exclude<keyof SettingsDraft, "schedule" | "routes" | "signalTable">,
  ): { value: string; onChange(value: string): void } => ({
    value: draft[key],
    onChange: (value) => onChange({ ...draft, [key]: value }),
  });
  return (
    <div className="panel divide-y">
      <div className="p-4">
        <TextField label="Name" path={["name"]} placeholder={defaultName} {...bound("name")} />
      </div>
      <ScheduleFields schedule={draft.schedule} onChange={(schedule) => onChange({ ...draft, schedule })} />
      <div className="grid gap-4 p-4 @2xl:grid-cols-2">
        <TextField
          label="Prefix"
          path={["prefix"]}
          description="Goes in front of each table's or file's name."
          optional
          {...bound("prefix")}
        />
        <div className="space-y-4">
          <Field
            label="Namespace"
            description="The schema that the tables go into. Files have none."
            path={["namespaceDefinition"]}
          >
            {(control) => (
              <Select {...control} {...bound("namespaceDefinition")}>
                {Object.entries(NAMESPACES).map(([value, label]) => (
                  <option key={value} value={value}>
                    {label}
                  </option>
                ))}
              </Select>
            )}
          </Field>
          {draft.namespaceDefinition === "custom_format" && (
            <TextField
              label="Custom namespace"
              path={["namespaceFormat"]}
              description={`${SOURCE_NAMESPACE} stands for the table's own.`}
              {...bound("namespaceFormat")}
            />
          )}
        </div>
      </div>
      <RouteFields routes={draft.routes} streams={streams} onChange={(routes) => onChange({ ...draft, routes })} />
      <SignalFields
        {...{ sourceType, streams }}
        table={draft.signalTable}
        onChange={(signalTable) => onChange({ ...draft, signalTable })}
      />
      <div className="space-y-2 p-4">
        <ChoiceCards
          legend="When the source's tables change"
          choices={SCHEMA_POLICIES}
          inPairs
          {...bound("nonBreakingSchemaUpdatesBehavior")}
        />
        <p className="text-xs text-muted">
          Every change is listed on the connection's page. A column or table that is dropped stays at the destination.
        </p>
      </div>
    </div>
  );
}
