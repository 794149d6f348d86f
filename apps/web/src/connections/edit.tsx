import type { CheckResult, Connection, ConnectionPatchRequest } from "@rowtide/control/api-types";
import { type ReactNode, useState } from "react";
import { api, refuseInvalid } from "../api/client.ts";
import { type CheckedSave, useCheckedSave } from "../checks/checked-save.tsx";
import { storedSelection, toRequests } from "../streams/selection.ts";
import { StreamPicker, useTables } from "../streams/stream-picker.tsx";
import { Notice } from "../ui/notice.tsx";
import { type ConnectionProps, connectionPath } from "./addresses.ts";
import { CheckedForm } from "./checked-form.tsx";
import { SettingsFields, toSettingsDraft, toSettingsRequest } from "./settings-fields.tsx";

function useConnectionEdit(connection: Connection, patch: ConnectionPatchRequest, needsCheck: boolean): CheckedSave {
  const check = (): Promise<CheckResult> => api("POST", "/connections/check", { ...connection, ...patch });
  // To the API, no streams means every table.
  const isEmpty = patch.configurations?.streams?.length === 0;
  return useCheckedSave({
    draft: patch,
    validate: () =>
      refuseInvalid(isEmpty ? [{ path: ["configurations"], message: "Select at least one stream." }] : []),
    check: needsCheck ? check : undefined,
    stopsAt: ["failed", "warning"],
    save: () => api("PATCH", connectionPath(connection.connectionId), patch),
  });
}

export function EditStreams({ connection }: ConnectionProps): ReactNode {
  const tables = useTables(connection.sourceId, connection.destinationId);
  const stored = storedSelection(connection.configurations.streams);
  const [selection, setSelection] = useState(stored);
  const saving = useConnectionEdit(connection, { configurations: { streams: toRequests(selection) } }, true);
  const changesMode = [...stored].some(
    ([key, { syncMode }]) => (selection.get(key)?.syncMode ?? syncMode) !== syncMode,
  );
  return (
    <CheckedForm saving={saving} label="Check and save">
      <StreamPicker tables={tables} selection={selection} onChange={setSelection} />
      {changesMode && (
        <Notice tone="warn" title="A stream whose mode changes is copied again at the next sync.">
          <p className="text-muted">
            Where the new mode would erase appended or soft-deleted rows, the sync stops until you clear that stream.
          </p>
        </Notice>
      )}
    </CheckedForm>
  );
}

export function EditSettings({ connection }: ConnectionProps): ReactNode {
  const stored = toSettingsDraft(connection);
  const [draft, setDraft] = useState(stored);
  const [before, after] = [toSettingsRequest(stored), toSettingsRequest(draft)];
  const differs = (key: keyof ConnectionPatchRequest): boolean =>
    JSON.stringify(before[key]) !== JSON.stringify(after[key]);
  const saving = useConnectionEdit(connection, after, differs("schedule"));
  return (
    <CheckedForm saving={saving} label="Save">
      <SettingsFields draft={draft} onChange={setDraft} />
      {(["prefix", "namespaceDefinition", "namespaceFormat"] as const).some(differs) && (
        <Notice tone="warn" title="The next sync copies the streams again, under their new names.">
          <p className="text-muted">The tables or files with the old names stay, and are no longer updated.</p>
        </Notice>
      )}
    </CheckedForm>
  );
}
