import type { CheckResult, Connection } from "@rowtide/control/api-types";
import { useRouter } from "next/navigation";
import { type ReactNode, useMemo, useState } from "react";
import { api } from "../api/client.ts";
import { useCheckedSave } from "../checks/checked-save.tsx";
import { connectionPage } from "../connections/addresses.ts";
import { CheckedForm } from "../connections/checked-form.tsx";
import {
  type SettingsDraft,
  SettingsFields,
  toSettingsDraft,
  toSettingsRequest,
} from "../connections/settings-fields.tsx";
import type { Endpoint } from "../endpoints/roles.ts";
import { useTraits } from "../endpoints/use-traits.ts";
import { defaultSelection, faultOf, isFollowed, type Selection, toRequests } from "../streams/selection.ts";
import { StreamPicker, useTables } from "../streams/stream-picker.tsx";
import { ActionBar } from "../ui/action-bar.tsx";
import { Button } from "../ui/button.tsx";
import { LeaveGuard } from "../ui/leave-guard.tsx";
import type { Step } from "./steps.tsx";

const MAX_NAME_LENGTH = 256;

interface RouteStepsProps {
  readonly source: Endpoint;
  readonly destination: Endpoint;
  readonly step: Step;
  readonly goTo: (step: Step) => void;
  readonly editedSettings: SettingsDraft | undefined;
  readonly setSettings: (settings: SettingsDraft) => void;
}

/** The steps that need both ends. Its selection lasts until one of them is changed. */
export function RouteSteps(props: RouteStepsProps): ReactNode {
  const { source, destination, step, goTo, editedSettings, setSettings } = props;
  const router = useRouter();
  const tables = useTables(source.id, destination.id, step === "Streams");
  const [edited, setEdited] = useState<Selection>();
  const selection = useMemo(() => edited ?? defaultSelection(tables.data ?? []), [edited, tables.data]);
  const ends = useTraits({ sourceType: source.type, destinationType: destination.type });
  // A log that is not read fills a disk or is purged, so it is read all the time unless the user says otherwise.
  const followsLog = ends.source.whilePaused && tables.data?.some((table) => isFollowed(table, selection));
  const settings = editedSettings ?? toSettingsDraft(undefined, followsLog ? "continuous" : "manual");
  const defaultName = `${source.name} → ${destination.name}`.slice(0, MAX_NAME_LENGTH);
  const request = {
    ...toSettingsRequest(settings),
    name: settings.name.trim() || defaultName,
    sourceId: source.id,
    destinationId: destination.id,
    configurations: { streams: toRequests(selection) },
  };
  const saving = useCheckedSave({
    draft: request,
    check: () => api<CheckResult>("POST", "/connections/check", request),
    stopsAt: ["failed", "warning"],
    save: () => api<Connection>("POST", "/connections", request),
    onSaved: ({ connectionId }) => router.replace(connectionPage(connectionId)),
  });

  const fault = faultOf(selection);
  return (
    <>
      {(edited || editedSettings) && !saving.isSaved && (
        <LeaveGuard loss="The streams and settings that you chose are lost. The source and the destination are saved." />
      )}
      {step === "Streams" && (
        <>
          <StreamPicker tables={tables} destinationId={destination.id} selection={selection} onChange={setEdited} />
          <ActionBar>
            <Button variant="primary" disabled={Boolean(fault)} onClick={() => goTo("Settings")}>
              Continue
            </Button>
            <Button onClick={() => goTo("Destination")}>Back</Button>
            {tables.data && fault && <span className="text-muted">{fault}</span>}
          </ActionBar>
        </>
      )}
      {step === "Settings" && (
        <CheckedForm
          saving={saving}
          label="Check and create"
          isLong
          otherAction={<Button onClick={() => goTo("Streams")}>Back</Button>}
        >
          <SettingsFields
            draft={settings}
            ends={ends}
            streams={[...selection.values()]}
            defaultName={defaultName}
            onChange={setSettings}
          />
        </CheckedForm>
      )}
    </>
  );
}
