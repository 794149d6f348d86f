import type { CheckResult, Connection, ConnectionPatchRequest } from "@rowtide/control/api-types";
import { type PropsWithChildren, type ReactNode, useEffect, useMemo } from "react";
import { api, refuseInvalid } from "../api/client.ts";
import { useCheckedSave } from "../checks/checked-save.tsx";
import { differ } from "../differ.ts";
import { useTraits } from "../endpoints/use-traits.ts";
import { faultOf, keyOf, storedSelection, toRequests } from "../streams/selection.ts";
import { StreamPicker, useTables } from "../streams/stream-picker.tsx";
import { Button } from "../ui/button.tsx";
import { LeaveGuard } from "../ui/leave-guard.tsx";
import { Notice } from "../ui/notice.tsx";
import { type ConnectionProps, connectionPath } from "./addresses.ts";
import { CheckedForm } from "./checked-form.tsx";
import { type SettingsDraft, SettingsFields, toSettingsDraft, toSettingsRequest } from "./settings-fields.tsx";
import { StreamLosses } from "./stream-losses.tsx";
import { type Edits, useEdits } from "./use-edits.ts";

function nextRun({ continuous }: Connection): string {
  return continuous ? "once you save" : "at the next sync";
}

interface EditFormProps extends ConnectionProps, PropsWithChildren {
  readonly label: string;
  readonly edits: Pick<Edits<unknown>, "revision" | "discard" | "forget">;
  readonly patch: ConnectionPatchRequest;
  readonly isEdited: boolean;
  readonly needsCheck: boolean;
  readonly fault?: string;
}

function EditForm({
  connection,
  label,
  edits,
  patch,
  isEdited,
  needsCheck,
  fault,
  children,
}: EditFormProps): ReactNode {
  const check = (): Promise<CheckResult> => api("POST", "/connections/check", { ...connection, ...patch });
  const saving = useCheckedSave({
    draft: edits.revision,
    validate: () => refuseInvalid(fault ? [{ path: ["configurations"], message: fault }] : []),
    check: needsCheck ? check : undefined,
    stopsAt: ["failed", "warning"],
    save: () => api("PATCH", connectionPath(connection.connectionId), patch),
    onSaved: edits.forget,
  });
  const discard = isEdited && <Button onClick={edits.discard}>Discard changes</Button>;
  return (
    <CheckedForm saving={saving} label={label} otherAction={discard}>
      {isEdited && <LeaveGuard loss="Your edits of this connection are lost. It goes on as it was last saved." />}
      {children}
    </CheckedForm>
  );
}

export function EditStreams({ connection, isShown }: ConnectionProps & { readonly isShown: boolean }): ReactNode {
  const tables = useTables(connection.sourceId, connection.destinationId, isShown);
  // The page is drawn again at each poll, and there may be thousands of streams.
  const stored = useMemo(() => storedSelection(connection.configurations.streams), [connection.configurations.streams]);
  const edits = useEdits(stored);
  const selection = edits.draft;
  const { data: listed, refetch } = tables;
  const listedKeys = useMemo(() => new Set(listed?.map(keyOf)), [listed]);
  const unlisted = listed ? [...stored.keys()].filter((key) => !listedKeys.has(key)).join() : "";
  useEffect(() => {
    if (unlisted) void refetch();
  }, [unlisted, refetch]);
  const streams = useMemo(() => toRequests(selection), [selection]);
  const isEdited = useMemo(
    () => selection !== stored && differ(streams, toRequests(stored)),
    [selection, streams, stored],
  );
  return (
    <EditForm
      {...{ connection, edits }}
      label="Check and save"
      patch={{ configurations: { streams } }}
      isEdited={isEdited}
      needsCheck
      fault={faultOf(selection)}
    >
      <StreamPicker
        tables={tables}
        destinationId={connection.destinationId}
        selection={selection}
        onChange={edits.change}
      />
      <StreamLosses stored={stored} selection={selection} when={nextRun(connection)} />
    </EditForm>
  );
}

export function EditSettings({ connection }: ConnectionProps): ReactNode {
  const stored = toSettingsDraft(connection);
  const edits = useEdits(new Map(Object.entries(stored)));
  const draft = Object.fromEntries(edits.draft) as unknown as SettingsDraft;
  const before: Record<string, unknown> = toSettingsRequest(stored);
  const changed = Object.entries(toSettingsRequest(draft)).filter(([key, value]) => differ(before[key], value));
  const changes = (...keys: (keyof ConnectionPatchRequest)[]): boolean =>
    changed.some(([key]) => (keys as string[]).includes(key));
  return (
    <EditForm
      {...{ connection, edits }}
      label="Save"
      patch={Object.fromEntries(changed)}
      isEdited={changed.length > 0}
      needsCheck={changes("schedule", "routes", "signalTable")}
    >
      <SettingsFields
        draft={draft}
        ends={useTraits(connection)}
        streams={connection.configurations.streams}
        onChange={(edited) => edits.change(new Map(Object.entries(edited)))}
      />
      {changes("prefix", "namespaceDefinition", "namespaceFormat", "routes") && (
        <Notice tone="warn" title={`Streams are copied again under their new names ${nextRun(connection)}.`}>
          <p className="text-muted">The tables, files or topics with the old names stay, and are no longer updated.</p>
        </Notice>
      )}
    </EditForm>
  );
}
