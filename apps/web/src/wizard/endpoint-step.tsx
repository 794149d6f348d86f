import { Plus } from "lucide-react";
import { type ReactNode, useState } from "react";
import { NewEndpoint } from "../endpoints/new-endpoint.tsx";
import { iconOf, type RoleProps, toEndpoint } from "../endpoints/roles.ts";
import { useEndpointSummary, useEndpoints } from "../endpoints/use-endpoints.ts";
import { Button } from "../ui/button.tsx";
import { ChoiceCards } from "../ui/choice-cards.tsx";
import { Actions } from "../ui/layout.tsx";
import { Loaded } from "../ui/loaded.tsx";

interface EndpointStepProps extends RoleProps {
  readonly chosenId: string | undefined;
  readonly onChoose: (id: string) => void;
  readonly onDone: () => void;
}

export function EndpointStep({ as: role, chosenId, onChoose, onDone }: EndpointStepProps): ReactNode {
  const [isAdding, setIsAdding] = useState(false);
  const summaryOf = useEndpointSummary(role);
  return (
    <Loaded query={useEndpoints(role)}>
      {(stored) =>
        isAdding || stored.length === 0 ? (
          <>
            <NewEndpoint
              as={role}
              onSaved={({ id }) => {
                setIsAdding(false);
                onChoose(id);
                onDone();
              }}
            />
            {isAdding && <Button onClick={() => setIsAdding(false)}>Use an existing {role}</Button>}
          </>
        ) : (
          <>
            <ChoiceCards
              legend={role === "source" ? "Where does the data come from?" : "Where should it go?"}
              choices={stored.map(toEndpoint).map((endpoint) => ({
                value: endpoint.id,
                title: endpoint.name,
                description: summaryOf(endpoint),
                icon: iconOf(endpoint.type),
              }))}
              value={chosenId}
              onChange={onChoose}
            />
            <Actions>
              <Button variant="primary" disabled={!chosenId} onClick={onDone}>
                Continue
              </Button>
              <Button icon={Plus} onClick={() => setIsAdding(true)}>
                New {role}
              </Button>
            </Actions>
          </>
        )
      }
    </Loaded>
  );
}
