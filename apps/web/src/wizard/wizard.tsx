"use client";

import { useSearchParams } from "next/navigation";
import { Activity, type ReactNode, useRef, useState } from "react";
import type { SettingsDraft } from "../connections/settings-fields.tsx";
import { type Endpoint, type Role, toEndpoint } from "../endpoints/roles.ts";
import { useEndpoints } from "../endpoints/use-endpoints.ts";
import { PageHeader } from "../ui/layout.tsx";
import { EndpointStep } from "./endpoint-step.tsx";
import { RouteSteps } from "./route-steps.tsx";
import { type Step, Steps } from "./steps.tsx";

function useChosenEndpoint(role: Role, preset?: string | null): [Endpoint | undefined, (id: string) => void] {
  const [chosenId, choose] = useState(useSearchParams().get(`${role}Id`) ?? preset);
  const endpoints = useEndpoints(role).data?.map(toEndpoint);
  return [endpoints?.find(({ id }) => id === chosenId), choose];
}

export function ConnectionWizard(): ReactNode {
  // Whoever comes from a view has a source.
  const viewId = useSearchParams().get("viewId");
  const [step, setStep] = useState<Step>(viewId ? "Destination" : "Source");
  const [source, chooseSource] = useChosenEndpoint("source", viewId);
  const [destination, chooseDestination] = useChosenEndpoint("destination");
  const [settings, setSettings] = useState<SettingsDraft>();
  const body = useRef<HTMLElement>(null);
  const goTo = (next: Step): void => {
    setStep(next);
    // The button that had the focus is about to go.
    body.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  };
  return (
    <>
      <PageHeader
        title="New connection"
        parent={{ href: "/", label: "Connections" }}
        description={`${source?.name ?? "A source"} → ${destination?.name ?? "a destination"}`}
      />
      <Steps current={step} onChange={goTo} />
      <section ref={body} tabIndex={-1} aria-label={`Step: ${step}`} className="space-y-5 outline-none">
        <Activity mode={step === "Source" ? "visible" : "hidden"}>
          <EndpointStep as="source" chosenId={source?.id} onChoose={chooseSource} onDone={() => goTo("Destination")} />
        </Activity>
        <Activity mode={step === "Destination" ? "visible" : "hidden"}>
          <EndpointStep
            as="destination"
            chosenId={destination?.id}
            onChoose={chooseDestination}
            onDone={() => goTo("Streams")}
          />
        </Activity>
        {source && destination && (
          <RouteSteps
            key={source.id + destination.id}
            {...{ source, destination, step, goTo, setSettings }}
            editedSettings={settings}
          />
        )}
      </section>
    </>
  );
}
