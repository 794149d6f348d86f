import type { CheckResult, Connection, ConnectionPatchRequest } from "@rowtide/control/api-types";
import { type ReactNode, useEffect, useState } from "react";
import { api, refuseInvalid } from "../api/client.ts";
import { type CheckedSave, useCheckedSave } from "../checks/checked-save.tsx";
import { faultOf, nameOf, type Selection, storedSelection, streamKey, toRequests } from "../streams/selection.ts";
import { StreamPicker, useTables } from "../streams/stream-picker.tsx";
import { Button } from "../ui/button.tsx";
import { Notice } from "../ui/notice.tsx";
import { type ConnectionProps, connectionPath } from "./addresses.ts";
import { CheckedForm } from "./checked-form.tsx";
import { SettingsFields, toSettingsDraft, toSettingsRequest } from "./settings-fields.tsx";

/** Follows what is stored until it is edited. While the two differ, it also gives a button that discards the edit. */
function useDraft<Draft>(
  stored: Draft,
  toRequest: (draft: Draft) => unknown,
): [Draft, (draft: Draft) => void, ReactNode] {
  const [edited, setEdited] = useState<Draft>();
  const draft = edited ?? stored;
  const differs = JSON.stringify(toRequest(draft)) !== JSON.stringify(toRequest(stored));
  return [draft, setEdited, differs && <Button onClick={() => setEdited(undefined)}>Discard changes</Button>];
}

function useConnectionEdit(
  connection: Connection,
  patch: ConnectionPatchRequest,
  needsCheck: boolean,
  fault?: string,
): CheckedSave {
  const check = (): Promise<CheckResult> => api("POST", "/connections/check", { ...connection, ...patch });
  return useCheckedSave({
    draft: patch,
    validate: () => refuseInvalid(fault ? [{ path: ["configurations"], message: fault }] : []),
    check: needsCheck ? check : undefined,
    stopsAt: ["failed", "warning"],
    save: () => api("PATCH", connectionPath(connection.connectionId), patch),
  });
}

export function EditStreams({ connection, isShown }: ConnectionProps & { readonly isShown: boolean }): ReactNode {
  const tables = useTables(connection.sourceId, connection.destinationId, isShown);
  const stored = storedSelection(connection.configurations.streams);
  const [draft, setDraft, discard] = useDraft(stored, toRequests);
  // A sync may add streams while the page is open, and saving must not take those out unseen.
  const [editedFrom, setEditedFrom] = useState(stored);
  const selection = new Map([...draft, ...[...stored].filter(([key]) => !editedFrom.has(key) && !draft.has(key))]);
  const setSelection = (edited: Selection): void => {
    setEditedFrom(stored);
    setDraft(edited);
  };
  const { data: listed, refetch } = tables;
  const listedKeys = new Set(listed?.map((table) => streamKey(nameOf(table))));
  const unlisted = listed ? [...stored.keys()].filter((key) => !listedKeys.has(key)).join() : "";
  useEffect(() => {
    if (unlisted) void refetch();
  }, [unlisted, refetch]);
  const saving = useConnectionEdit(
    connection,
    { configurations: { streams: toRequests(selection) } },
    true,
    faultOf(selection),
  );
  const changesMode = [...stored].some(([key, { syncMode, cursorField }]) => {
    const edited = selection.get(key);
    return edited && (edited.syncMode !== syncMode || edited.cursorField !== cursorField);
  });
  return (
    <CheckedForm saving={saving} label="Check and save" otherAction={!saving.isSaved && discard}>
      <StreamPicker tables={tables} selection={selection} onChange={setSelection} />
      {changesMode && (
        <Notice tone="warn" title="A stream whose mode or cursor changes is copied again at the next sync.">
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
  const [draft, setDraft, discard] = useDraft(stored, toSettingsRequest);
  const [before, after] = [toSettingsRequest(stored), toSettingsRequest(draft)];
  const differs = (key: keyof ConnectionPatchRequest): boolean =>
    JSON.stringify(before[key]) !== JSON.stringify(after[key]);
  const saving = useConnectionEdit(connection, after, differs("schedule"));
  return (
    <CheckedForm saving={saving} label="Save" otherAction={!saving.isSaved && discard}>
      <SettingsFields draft={draft} onChange={setDraft} />
      {(["prefix", "namespaceDefinition", "namespaceFormat"] as const).some(differs) && (
        <Notice tone="warn" title="The next sync copies the streams again, under their new names.">
          <p className="text-muted">The tables or files with the old names stay, and are no longer updated.</p>
        </Notice>
      )}
    </CheckedForm>
  );
}
