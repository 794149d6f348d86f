import type { ParsedAddress } from "@rowtide/control/api-types";
import { Activity, type ReactNode, useState } from "react";
import { useDefinitions } from "../api/queries.ts";
import { ChoiceCards } from "../ui/choice-cards.tsx";
import { iconOf } from "../ui/connector-icon.ts";
import { Loaded } from "../ui/loaded.tsx";
import { ErrorNotice, Prose } from "../ui/notice.tsx";
import { AddressField } from "./address-field.tsx";
import { EndpointForm, type EndpointFormProps } from "./endpoint-form.tsx";
import { ROLES } from "./roles.ts";

interface NewEndpointProps extends Pick<EndpointFormProps, "as" | "onSaved"> {
  /** Shown in place of the types and their forms, which keep what was typed. */
  readonly alternative?: ReactNode;
  readonly onParsed?: () => void;
}

/** Asks for a URL or a type, and then for the settings. */
export function NewEndpoint({ as: role, onSaved, alternative, onParsed }: NewEndpointProps): ReactNode {
  const [type, setType] = useState<string>();
  // Each address starts its type's form afresh.
  const [addresses, setAddresses] = useState<readonly ParsedAddress[]>([]);
  const fillFrom = (parsed: ParsedAddress): void => {
    setAddresses([...addresses, parsed]);
    setType(parsed.type);
    onParsed?.();
  };
  return (
    <Loaded query={useDefinitions()}>
      {({ [ROLES[role].definitions]: definitions, connectorsFolder, unavailable }) => (
        <>
          <AddressField as={role} onParsed={fillFrom} />
          {alternative || (
            <ChoiceCards
              legend={type ? `${ROLES[role].singular} type` : "Or choose a type"}
              choices={definitions.map((found) => ({ ...found, value: found.type, icon: iconOf(found.type) }))}
              inPairs
              isCompact={Boolean(type)}
              value={type}
              onChange={setType}
            />
          )}
          {!type && !alternative && (
            <>
              <p className="text-xs text-muted">
                <Prose text={`Any Airbyte ${role} appears here once its executable is in \`${connectorsFolder}\`.`} />
              </p>
              {unavailable.map((fault) => (
                <ErrorNotice key={fault.type} error={fault} tone="warn" />
              ))}
            </>
          )}
          {definitions.map((definition) => {
            const latest = addresses.findLastIndex((parsed) => parsed.type === definition.type);
            return (
              // A look at another type does not throw away what was typed.
              <Activity key={definition.type} mode={definition.type === type && !alternative ? "visible" : "hidden"}>
                <EndpointForm
                  key={latest}
                  as={role}
                  definition={definition}
                  parsed={addresses[latest]}
                  onSaved={onSaved}
                />
              </Activity>
            );
          })}
        </>
      )}
    </Loaded>
  );
}
