import type { CheckResult, Definition, Destination, Finding, ParsedAddress, Source } from "@rowtide/control/api-types";
import { type ReactNode, useEffect, useRef, useState } from "react";
import { flushSync } from "react-dom";
import { api, refuseInvalid } from "../api/client.ts";
import { SaveButtons, useCheckedSave } from "../checks/checked-save.tsx";
import { Checklist } from "../checks/checklist.tsx";
import { differ } from "../differ.ts";
import { Button } from "../ui/button.tsx";
import { Form, TextField } from "../ui/form.tsx";
import { LeaveGuard } from "../ui/leave-guard.tsx";
import { Notice } from "../ui/notice.tsx";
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
  /** The address that a new one starts from. */
  readonly parsed?: ParsedAddress;
  readonly earlierResult?: CheckResult;
  readonly onSaved?: (saved: Endpoint, result: CheckResult | undefined) => void;
}

export function EndpointForm(props: EndpointFormProps): ReactNode {
  const { as: role, definition, stored, parsed, earlierResult, onSaved } = props;
  const start = stored ?? parsed;
  const [name, setName] = useState(start?.name || definition.title);
  const [draft, setDraft] = useState(start?.configuration ?? {});
  const [saved, setSaved] = useState(parsed ? undefined : { name, draft });
  const isEdited = differ({ name, draft }, saved);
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
    onSaved(answer, checked) {
      // The server pins a key, or keeps its own, where the form had none.
      const pinned = valueAt(answer.configuration, HOST_KEY);
      const kept = pinned && !valueAt(configuration, HOST_KEY) ? withValue(draft, HOST_KEY, pinned) : draft;
      setDraft((present) => (present === draft ? kept : present));
      setSaved({ name, draft: kept });
      onSaved?.(toEndpoint(answer), checked);
    },
    earlierResult,
  });

  const aside = useRef<HTMLDivElement>(null);
  const { result } = saving.checklist;
  useEffect(() => {
    if (result?.status === "failed") aside.current?.scrollIntoView({ block: "nearest" });
  }, [result]);

  const page = useRef<HTMLDivElement>(null);
  const test = (): void => {
    // Enter then saves.
    page.current?.querySelector<HTMLElement>("[type=submit]")?.focus({ preventScroll: true });
    saving.run("test");
  };
  // Without the certificates that the address names, a test would send the password on weaker terms than it asks for.
  const awaitsTest = useRef(parsed?.unreadFiles.length === 0);
  useEffect(() => {
    if (awaitsTest.current) test();
    awaitsTest.current = false;
  });

  const change = (place: Path, value: unknown): void => setDraft((present) => withValue(present, place, value));
  const remedyFor = ({ accept }: Finding): ReactNode =>
    accept && (
      <AcceptKey
        replacesOne={Boolean(valueAt(configuration, accept.path))}
        onAccept={() => {
          // The test must see the key, and the button that has the focus goes with the finding.
          flushSync(() => change(accept.path, accept.value));
          test();
        }}
      />
    );

  return (
    <div ref={page} className="grid grid-cols-1 items-start gap-5 @3xl:grid-cols-[minmax(0,7fr)_minmax(0,5fr)]">
      {isEdited && <LeaveGuard loss={`What you have entered for this ${role} is lost.`} />}
      <Form
        isLong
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
        {parsed && parsed.unreadFiles.length > 0 && (
          <Notice tone="warn" title={`Add ${parsed.unreadFiles.join(" and ")} under TLS, and check its mode.`}>
            <p className="text-muted">The URL names files of your own computer, which Rowtide cannot read.</p>
          </Notice>
        )}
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
