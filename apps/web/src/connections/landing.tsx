import type { Destination } from "@rowtide/control/api-types";
import type { ReactNode } from "react";
import { useDefinitions, useStored } from "../api/queries.ts";
import { readingOf } from "../endpoints/places.ts";
import { endpointPath, toEndpoint } from "../endpoints/roles.ts";
import { useTraits } from "../endpoints/use-traits.ts";
import { Copyable } from "../ui/copyable.tsx";
import { Disclosure } from "../ui/disclosure.tsx";
import { Prose } from "../ui/notice.tsx";
import type { ConnectionProps } from "./addresses.ts";

/** Where the rows land, and how to look at them. */
export function Landing({ connection }: ConnectionProps): ReactNode {
  const destination = useStored<Destination>(endpointPath("destination", connection.destinationId)).data;
  const definitions = useDefinitions().data;
  const words = useTraits(connection).destination.reading;
  if (!destination || !definitions || !words) return null;
  const reading = readingOf(words, toEndpoint(destination), definitions.localRoot);
  return (
    <Disclosure summary={`Rows land in ${reading.holder}.`} more="How to read them">
      {reading.command && <Copyable label="command" text={reading.command} />}
      <p className="text-muted">
        <Prose text={reading.advice} />
      </p>
    </Disclosure>
  );
}
