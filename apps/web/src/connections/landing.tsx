import type { Destination } from "@rowtide/control/api-types";
import type { ReactNode } from "react";
import { useDefinitions, useStored } from "../api/queries.ts";
import { readingOf } from "../endpoints/places.ts";
import { endpointPath, toEndpoint } from "../endpoints/roles.ts";
import { Copyable } from "../ui/copyable.tsx";
import { Prose } from "../ui/notice.tsx";
import type { ConnectionProps } from "./addresses.ts";

/** Where the rows land, and how to look at them. */
export function Landing({ connection }: ConnectionProps): ReactNode {
  const destination = useStored<Destination>(endpointPath("destination", connection.destinationId)).data;
  const definitions = useDefinitions().data;
  const reading = destination && definitions && readingOf(toEndpoint(destination), definitions.localRoot);
  if (!reading) return null;
  return (
    <details className="panel">
      <summary className="rounded-xl px-4 py-3">
        Rows land in {reading.holder}. <span className="link">How to read them</span>
      </summary>
      <div className="space-y-2 px-4 pb-4">
        <Copyable label="command" text={reading.command} />
        <p className="text-muted">
          <Prose text={reading.advice} />
        </p>
      </div>
    </details>
  );
}
