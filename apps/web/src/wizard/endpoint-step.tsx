import { Plus } from "lucide-react";
import { type ReactNode, useState } from "react";
import { NewEndpoint } from "../endpoints/new-endpoint.tsx";
import { type Endpoint, type RoleProps, toEndpoint } from "../endpoints/roles.ts";
import { useEndpointSummary, useEndpoints } from "../endpoints/use-endpoints.ts";
import { ActionBar } from "../ui/action-bar.tsx";
import { Button } from "../ui/button.tsx";
import { ChoiceCards } from "../ui/choice-cards.tsx";
import { iconOf } from "../ui/connector-icon.ts";
import { Loaded } from "../ui/loaded.tsx";

interface EndpointStepProps extends RoleProps {
  readonly chosenId: string | undefined;
  readonly onChoose: (id: string) => void;
  readonly onDone: () => void;
}

export function EndpointStep({ as: role, chosenId, onChoose, onDone }: EndpointStepProps): ReactNode {
  const [isAdding, setIsAdding] = useState(false);
  const [savedId, setSavedId] = useState<string>();
  const summaryOf = useEndpointSummary(role);
  const choiceAmong = (endpoints: readonly Endpoint[]): ReactNode => (
    <>
      <ChoiceCards
        legend={`Or use a saved ${role}`}
        choices={endpoints.map((endpoint) => ({
          value: endpoint.id,
          title: endpoint.name,
          description: summaryOf(endpoint),
          icon: iconOf(endpoint.type),
        }))}
        inPairs
        value={chosenId}
        onChange={onChoose}
      />
      <ActionBar>
        <Button variant="primary" disabled={!chosenId} onClick={onDone}>
          Continue
        </Button>
        <Button icon={Plus} onClick={() => setIsAdding(true)}>
          New {role}
        </Button>
      </ActionBar>
    </>
  );
  return (
    <Loaded query={useEndpoints(role)}>
      {(stored) => (
        <>
          <NewEndpoint
            // One that is saved leaves empty forms for the next.
            key={savedId}
            as={role}
            alternative={!isAdding && stored.length > 0 && choiceAmong(stored.map(toEndpoint))}
            onParsed={() => setIsAdding(true)}
            onSaved={({ id }) => {
              setIsAdding(false);
              setSavedId(id);
              onChoose(id);
              onDone();
            }}
          />
          {isAdding && stored.length > 0 && <Button onClick={() => setIsAdding(false)}>Use a saved {role}</Button>}
        </>
      )}
    </Loaded>
  );
}
