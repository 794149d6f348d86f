import type { CheckResult, Definition, Destination, Finding, Source } from "@rowtide/control/api-types";
import { type ReactNode, useEffect, useRef, useState } from "react";
import { flushSync } from "react-dom";
import { api, refuseInvalid } from "../api/client.ts";
import { SaveButtons, useCheckedSave } from "../checks/checked-save.tsx";
import { Checklist } from "../checks/checklist.tsx";
import { Button } from "../ui/button.tsx";
import { Form, TextField } from "../ui/form.tsx";
import { AboutConnector } from "./about-connector.tsx";
import { AcceptKey } from "./accept-key.tsx";
import { type Endpoint, endpointPath, ROLES, type RoleProps, toEndpoint } from "./roles.ts";
import { SettingGroups } from "./setting-groups.tsx";
import { mistakesIn, type Path, settingsOf, toConfiguration, valueAt, withValue } from "./settings.ts";

const HOST_KEY = ["tunnel_method", "tunnel_host_key"];

export interface EndpointFormProps extends RoleProps {
  readonly definition: Definition;
  /** Left out for a new one. */
  readonly stored?: Endpoint;
  readonly earlierResult?: CheckResult;
  readonly onSaved?: (saved: Endpoint, result: CheckResult | undefined) => void;
}

export function EndpointForm({ as: role, definition, stored, earlierResult, onSaved }: EndpointFormProps): ReactNode {
  const [name, setName] = useState(stored?.name ?? definition.title);
  const [draft, setDraft] = useState(stored?.configuration ?? {});
  const settings = settingsOf(definition.schema, draft);
  const configuration = { ...toConfiguration(settings, draft), [`${role}Type`]: definition.type };
  const request = { name, configuration };
  const { path } = ROLES[role];

  const saving = useCheckedSave({
    draft: request,
    validate: () => refuseInvalid(mistakesIn(settings, configuration)),
    check: () => api<CheckResult>("POST", `${path}/check`, { ...request, [`${role}Id`]: stored?.id }),
    stopsAt: ["failed"],
    save: () =>
      stored
        ? api<Source | Destination>("PUT", endpointPath(role, stored.id), request)
        : api<Source | Destination>("POST", path, request),
    onSaved(saved, checked) {
      // The server pins a key, or keeps its own, where the form had none.
      const pinned = valueAt(saved.configuration, HOST_KEY);
      if (pinned && !valueAt(configuration, HOST_KEY)) change(HOST_KEY, pinned);
      onSaved?.(toEndpoint(saved), checked);
    },
    earlierResult,
  });

  const aside = useRef<HTMLDivElement>(null);
  const { result } = saving.checklist;
  useEffect(() => {
    if (result?.status === "failed") aside.current?.scrollIntoView({ block: "nearest" });
  }, [result]);

  const page = useRef<HTMLDivElement>(null);
  const change = (place: Path, value: unknown): void => setDraft((present) => withValue(present, place, value));
  const remedyFor = ({ accept }: Finding): ReactNode =>
    accept && (
      <AcceptKey
        replacesOne={Boolean(valueAt(configuration, accept.path))}
        onAccept={() => {
          // The test must see the key, and the button that has the focus goes with the finding.
          flushSync(() => change(accept.path, accept.value));
          page.current?.querySelector<HTMLElement>("[type=submit]")?.focus();
          saving.run("test");
        }}
      />
    );

  return (
    <div ref={page} className="grid grid-cols-1 items-start gap-5 @3xl:grid-cols-[minmax(0,7fr)_minmax(0,5fr)]">
      <Form
        error={saving.error}
        onSubmit={() => saving.run("save")}
        actions={
          <>
            <SaveButtons saving={saving} label="Test and save" />
            <Button busy={saving.running === "test"} onClick={() => saving.run("test")}>
              Test only
            </Button>
          </>
        }
      >
        <AboutConnector definition={definition} />
        <div className="panel @container divide-y">
          <div className="p-4">
            <TextField label="Name" path={["name"]} value={name} onChange={setName} />
          </div>
          <SettingGroups settings={settings} draft={draft} stored={stored?.configuration} onChange={change} />
        </div>
      </Form>
      <div className="sticky top-5">
        <div ref={aside} className="absolute h-48 scroll-my-5" />
        <Checklist {...saving.checklist} remedyFor={remedyFor} />
      </div>
    </div>
  );
}
