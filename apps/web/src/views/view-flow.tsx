import type { ConnectionOverview, View, ViewInput } from "@rowtide/control/api-types";
import { Layers, Plus } from "lucide-react";
import type { ReactNode } from "react";
import { useConnections } from "../api/queries.ts";
import { connectionPage } from "../connections/addresses.ts";
import { stateOf } from "../connections/troubles.ts";
import { endpointPage, VIEW } from "../endpoints/roles.ts";
import { formatCount } from "../format.ts";
import { LIVE_STATES } from "../live/states.ts";
import { CopyBar } from "../progress/copy-progress.tsx";
import { fullName } from "../streams/selection.ts";
import { iconOf } from "../ui/connector-icon.ts";
import { Card } from "../ui/layout.tsx";
import { Badge, TONES, type Tone } from "../ui/tone.tsx";
import { syncPage, type ViewProps, viewPage } from "./addresses.ts";
import { FlowPicture, type Stop } from "./flow-picture.tsx";

function stateOfInput(input: ViewInput, { feeds }: View): { label?: string; tone: Tone } {
  if (input.state === "stopped") return { label: "Stopped", tone: "bad" };
  const feed = feeds.find(({ sourceId }) => sourceId === input.sourceId);
  if (feed && LIVE_STATES[feed.state].tone === "warn") return LIVE_STATES[feed.state];
  if (input.state === "waiting") return { label: "Waiting", tone: "neutral" };
  if (input.state === "ready") return { tone: "good" };
  return { label: `Copied ${formatCount(input.copiedRows ?? 0, "row")}`, tone: "active" };
}

function inputStop(input: ViewInput, view: View): Stop {
  const { sourceId, sourceName, sourceType, copiedRows = 0, estimatedRows } = input;
  const { label, tone } = stateOfInput(input, view);
  return {
    href: endpointPage("source", sourceId, sourceType),
    icon: iconOf(sourceType),
    title: sourceType === VIEW ? input.name : fullName(input),
    detail: [sourceType === VIEW ? "View" : sourceName, input.as && `as ${input.as}`].filter(Boolean).join(" · "),
    tone,
    state: label && (
      <>
        <span className={`tabular-nums ${TONES[tone].text}`}>{label}</span>
        {tone === "active" && <CopyBar table={input} {...{ copiedRows, estimatedRows }} />}
      </>
    ),
  };
}

function readerStops({ viewId, readers, state }: View, connections: readonly ConnectionOverview[] = []): Stop[] {
  const flowing = state === "live" ? "good" : "neutral";
  const stops = [
    ...readers.connections.map(({ connectionId, name, destinationName, destinationType }): Stop => {
      const connection = connections.find((found) => found.connectionId === connectionId);
      const shown = connection && stateOf(connection);
      return {
        href: connectionPage(connectionId),
        icon: iconOf(destinationType),
        title: destinationName,
        detail: name,
        state: shown && <Badge tone={shown.tone}>{shown.label}</Badge>,
        tone: connection?.continuous?.state === "streaming" ? flowing : "neutral",
      };
    }),
    ...readers.views.map(
      (view): Stop => ({ href: viewPage(view.viewId), icon: Layers, title: view.name, detail: "View", tone: flowing }),
    ),
  ];
  if (stops.length > 0) return stops;
  return [
    { href: syncPage(viewId), icon: Plus, title: "Nowhere yet", detail: "Choose a destination", tone: "neutral" },
  ];
}

export function ViewFlow({ view }: ViewProps): ReactNode {
  const connections = useConnections().data;
  return (
    <Card title="Flow">
      <FlowPicture
        from={view.inputs.map((input) => inputStop(input, view))}
        middle={{ icon: Layers, title: view.name, detail: formatCount(view.columns.length, "column") }}
        to={readerStops(view, connections)}
      />
    </Card>
  );
}
