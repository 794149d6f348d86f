import { Plus } from "lucide-react";
import { type ReactNode, useState } from "react";
import { NewEndpoint } from "../endpoints/new-endpoint.tsx";
import { type Endpoint, type RoleProps, toEndpoint } from "../endpoints/roles.ts";
import { useEndpointSummary, useEndpoints } from "../endpoints/use-endpoints.ts";
import { formatNumber } from "../format.ts";
import { ActionBar } from "../ui/action-bar.tsx";
import { Button } from "../ui/button.tsx";
import { ChoiceCards } from "../ui/choice-cards.tsx";
import { iconOf } from "../ui/connector-icon.ts";
import { matchesSearch, SearchBox } from "../ui/form.tsx";
import { Loaded } from "../ui/loaded.tsx";

interface EndpointStepProps extends RoleProps {
  readonly chosenId: string | undefined;
  readonly onChoose: (id: string) => void;
  readonly onDone: () => void;
}

const MOST_SHOWN = 10;

interface SavedEndpointsProps extends Omit<EndpointStepProps, "onDone"> {
  readonly endpoints: readonly Endpoint[];
}

function SavedEndpoints({ as: role, endpoints, chosenId, onChoose }: SavedEndpointsProps): ReactNode {
  const [search, setSearch] = useState("");
  const summaryOf = useEndpointSummary(role);
  const found = endpoints.filter((one) => !search || matchesSearch(search, `${one.name} ${summaryOf(one)}`));
  const newest = found.slice(-MOST_SHOWN);
  const choices = endpoints
    .filter((one) => one.id === chosenId || newest.includes(one))
    .map((one) => ({ value: one.id, title: one.name, description: summaryOf(one), icon: iconOf(one.type) }));
  return (
    <>
      {endpoints.length > MOST_SHOWN && (
        <div className="space-y-1.5">
          <SearchBox label={`Search saved ${role}s`} value={search} onChange={setSearch} />
          <p role="status" className="text-xs text-muted">
            {found.length > MOST_SHOWN
              ? `The newest ${MOST_SHOWN} of ${formatNumber(found.length)} are shown.`
              : `${found.length} found.`}
          </p>
        </div>
      )}
      <ChoiceCards legend={`Or use a saved ${role}`} choices={choices} inPairs value={chosenId} onChange={onChoose} />
    </>
  );
}

export function EndpointStep({ as: role, chosenId, onChoose, onDone }: EndpointStepProps): ReactNode {
  const [isAdding, setIsAdding] = useState(false);
  const [savedId, setSavedId] = useState<string>();
  const choiceAmong = (endpoints: readonly Endpoint[]): ReactNode => (
    <>
      <SavedEndpoints as={role} {...{ endpoints, chosenId, onChoose }} />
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
