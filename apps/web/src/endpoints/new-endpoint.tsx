import { Activity, type ReactNode, useState } from "react";
import { useDefinitions } from "../api/queries.ts";
import { ChoiceCards } from "../ui/choice-cards.tsx";
import { Loaded } from "../ui/loaded.tsx";
import { ErrorNotice, Prose } from "../ui/notice.tsx";
import { EndpointForm, type EndpointFormProps } from "./endpoint-form.tsx";
import { iconOf, ROLES } from "./roles.ts";

/** Asks for the type, and then for its settings. */
export function NewEndpoint({ as: role, onSaved }: Pick<EndpointFormProps, "as" | "onSaved">): ReactNode {
  const [type, setType] = useState<string>();
  return (
    <Loaded query={useDefinitions()}>
      {({ [ROLES[role].definitions]: definitions, connectorsFolder, unavailable }) => (
        <>
          <ChoiceCards
            legend={`${ROLES[role].singular} type`}
            choices={definitions.map((found) => ({ ...found, value: found.type, icon: iconOf(found.type) }))}
            value={type}
            onChange={setType}
          />
          {!type && (
            <p className="text-xs text-muted">
              <Prose text={`Any Airbyte ${role} appears here once its executable is in \`${connectorsFolder}\`.`} />
            </p>
          )}
          {!type && unavailable.map((fault) => <ErrorNotice key={fault.type} error={fault} tone="warn" />)}
          {definitions.map((definition) => (
            // A look at another type does not throw away what was typed.
            <Activity key={definition.type} mode={definition.type === type ? "visible" : "hidden"}>
              <EndpointForm as={role} definition={definition} onSaved={onSaved} />
            </Activity>
          ))}
        </>
      )}
    </Loaded>
  );
}
