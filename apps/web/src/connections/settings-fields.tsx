import type { Connection, ConnectionPatchRequest, Stream } from "@rowtide/control/api-types";
import { Columns3, EyeOff, Grid2x2Plus, Pause } from "lucide-react";
import type { ReactNode } from "react";
import { SignalFields } from "../backfill/signal-fields.tsx";
import type { EndTraits } from "../endpoints/use-traits.ts";
import { parseNumber } from "../format.ts";
import { LimitFields, type LimitsDraft, toLimitsDraft, toLimitsRequest } from "../monitoring/limit-fields.tsx";
import { RouteFields } from "../routes/route-fields.tsx";
import type { Named } from "../streams/selection.ts";
import { type Choice, ChoiceCards } from "../ui/choice-cards.tsx";
import { Field, Select, TextField } from "../ui/form.tsx";
import {
  toVerificationDraft,
  toVerificationRequest,
  type VerificationDraft,
  VerificationFields,
} from "../verification/schedule-fields.tsx";
import { cronDraft, joinCron } from "./schedule.ts";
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
  readonly verification: VerificationDraft;
  readonly monitoring: LimitsDraft;
  /** With no name, there is none. */
  readonly signalTable: Named;
}

/** The settings of a connection, or those that a new one starts from. */
export function toSettingsDraft(
  connection?: Connection,
  usual: ScheduleDraft["scheduleType"] = "manual",
): SettingsDraft {
  const { scheduleType = usual, cronExpression, refreshSeconds = 3600, pollSeconds = 10 } = connection?.schedule ?? {};
  const cron = cronDraft(cronExpression, "0 * * * *");
  return {
    name: connection?.name ?? "",
    prefix: connection?.prefix ?? "",
    namespaceDefinition: connection?.namespaceDefinition ?? "destination",
    namespaceFormat: connection?.namespaceFormat ?? SOURCE_NAMESPACE,
    nonBreakingSchemaUpdatesBehavior: connection?.nonBreakingSchemaUpdatesBehavior ?? "propagate_columns",
    schedule: { scheduleType, ...cron, refreshSeconds: `${refreshSeconds}`, pollSeconds: `${pollSeconds}` },
    verification: toVerificationDraft(connection?.verification),
    monitoring: toLimitsDraft(connection?.monitoring),
    routes: connection?.routes ?? [],
    signalTable: { namespace: "", name: "", ...connection?.signalTable },
  };
}

function toSchedule(schedule: ScheduleDraft): ConnectionPatchRequest["schedule"] {
  const { scheduleType } = schedule;
  if (scheduleType === "manual") return { scheduleType };
  if (scheduleType === "cron") return { scheduleType, cronExpression: joinCron(schedule) };
  return {
    scheduleType,
    refreshSeconds: parseNumber(schedule.refreshSeconds),
    pollSeconds: parseNumber(schedule.pollSeconds),
  };
}

export function toSettingsRequest(draft: SettingsDraft): ConnectionPatchRequest {
  const { schedule, verification, monitoring, namespaceFormat, signalTable, ...rest } = draft;
  return {
    ...rest,
    namespaceFormat: rest.namespaceDefinition === "custom_format" ? namespaceFormat : undefined,
    schedule: toSchedule(schedule),
    verification: toVerificationRequest(verification),
    monitoring: toLimitsRequest(monitoring),
    signalTable: signalTable.name.trim()
      ? { name: signalTable.name, namespace: signalTable.namespace.trim() || undefined }
      : null,
  };
}

interface SettingsFieldsProps {
  readonly draft: SettingsDraft;
  readonly ends: EndTraits;
  readonly streams: readonly (Named & Pick<Stream, "syncMode">)[];
  /** Given for a new connection, whose rarer settings are tucked away. */
  readonly defaultName?: string;
  readonly onChange: (draft: SettingsDraft) => void;
}

export function SettingsFields({ draft, ends, streams, defaultName, onChange }: SettingsFieldsProps): ReactNode {
  const bound = (
    key: Exclude<Copied, "routes"> | "namespaceFormat",
  ): { value: string; onChange(value: string): void } => ({
    value: draft[key],
    onChange: (value) => onChange({ ...draft, [key]: value }),
  });
  const rarer = (
    <>
      {(draft.verification.isOn || streams.some(ends.isComparable)) && (
        <VerificationFields
          draft={draft.verification}
          onChange={(verification) => onChange({ ...draft, verification })}
        />
      )}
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
      {(ends.source.signalDialect || draft.signalTable.name) && (
        <SignalFields
          dialect={ends.source.signalDialect}
          streams={streams}
          table={draft.signalTable}
          onChange={(signalTable) => onChange({ ...draft, signalTable })}
        />
      )}
      <LimitFields
        draft={draft.monitoring}
        hasSlot={Boolean(ends.source.hasSlot)}
        onChange={(monitoring) => onChange({ ...draft, monitoring })}
      />
    </>
  );
  return (
    <div className="panel divide-y">
      <div className="p-4">
        <TextField label="Name" path={["name"]} placeholder={defaultName} {...bound("name")} />
      </div>
      <ScheduleFields schedule={draft.schedule} onChange={(schedule) => onChange({ ...draft, schedule })} />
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
      {defaultName ? (
        <details>
          <summary className="rounded-xl px-4 py-3">
            <span className="font-medium">More settings</span>{" "}
            <span className="ml-1 text-muted">Names at the destination, routes, verification and limits</span>
          </summary>
          <div className="divide-y border-t">{rarer}</div>
        </details>
      ) : (
        rarer
      )}
    </div>
  );
}
