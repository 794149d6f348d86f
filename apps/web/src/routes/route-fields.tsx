import type { RoutePreview, TableRoute } from "@rowtide/control/api-types";
import { type UseQueryResult, useQuery } from "@tanstack/react-query";
import { Plus, X } from "lucide-react";
import { type ReactNode, useRef } from "react";
import { ApiError, api } from "../api/client.ts";
import type { Named } from "../streams/selection.ts";
import { Button } from "../ui/button.tsx";
import { TextField } from "../ui/form.tsx";
import { Section } from "../ui/layout.tsx";
import { ErrorNotice } from "../ui/notice.tsx";
import { useAfterTyping } from "../ui/use-after-typing.ts";
import { RouteMatches } from "./route-matches.tsx";

const SHARD_FIELD = "__dbz__physicalTableIdentifier";

/** Stands in for a route that is still being typed, so that the others keep their numbers. */
const MATCHES_NOTHING: TableRoute = { pattern: "(?!)", replacement: "none" };

function isWhole({ pattern, replacement }: TableRoute): boolean {
  return pattern.trim() !== "" && replacement.trim() !== "";
}

function usePreview(routes: readonly TableRoute[], streams: readonly Named[]): UseQueryResult<RoutePreview> {
  const request = useAfterTyping(
    JSON.stringify({
      routes: routes.map((route) => (isWhole(route) ? route : MATCHES_NOTHING)),
      streams: streams.map(({ namespace, name }) => ({ namespace, name })),
    }),
  );
  return useQuery({
    queryKey: ["route preview", request],
    queryFn: () => api<RoutePreview>("POST", "/routes/preview", JSON.parse(request)),
    enabled: routes.length > 0,
    gcTime: 0,
  });
}

interface RouteFieldsProps {
  readonly routes: TableRoute[];
  readonly streams: readonly Named[];
  readonly onChange: (routes: TableRoute[]) => void;
}

export function RouteFields({ routes, streams, onChange }: RouteFieldsProps): ReactNode {
  const { data: preview, error } = usePreview(routes, streams);
  const refused = error instanceof ApiError ? error.errors : [];
  const adder = useRef<HTMLButtonElement>(null);
  const bound = (index: number, key: keyof TableRoute): Omit<Parameters<typeof TextField>[0], "label"> => {
    const path = ["routes", `${index}`, key];
    return {
      path,
      error: refused.find((found) => found.path.join() === path.join())?.message,
      value: routes[index]![key] ?? "",
      onChange: (typed) => onChange(routes.with(index, { ...routes[index]!, [key]: typed })),
    };
  };
  return (
    <Section
      title="Routes"
      description="A route renames the tables or topics that it matches, and the first match counts. Tables that are routed to one name are merged as shards."
    >
      {routes.map((route, index) => (
        <fieldset key={index} aria-label={`Route ${index + 1}`} className="min-w-0 space-y-3 rounded-lg bg-sunken p-3">
          <div className="flex items-start gap-2">
            <div className="grid min-w-0 flex-1 gap-3 @3xl:grid-cols-3 [&_input]:font-mono [&_input]:text-xs">
              <TextField
                label="Pattern"
                description="A regular expression for all of schema.table."
                placeholder="shard\d+\.(.*)"
                {...bound(index, "pattern")}
              />
              <TextField
                label="Replacement"
                description="schema.table or a name. $1 is the first group."
                placeholder="all_shards.$1"
                {...bound(index, "replacement")}
              />
              <TextField
                label="Shard column"
                description="Joins the key of merged tables."
                placeholder={SHARD_FIELD}
                optional
                {...bound(index, "keyField")}
              />
            </div>
            <Button
              variant="quiet"
              icon={X}
              aria-label={`Remove route ${index + 1}`}
              onClick={() => {
                onChange(routes.toSpliced(index, 1));
                adder.current?.focus();
              }}
            />
          </div>
          {preview && isWhole(route) && <RouteMatches preview={preview} route={index} />}
        </fieldset>
      ))}
      {routes.length > 0 && refused.length === 0 && <ErrorNotice error={error} />}
      <Button ref={adder} icon={Plus} onClick={() => onChange([...routes, { pattern: "", replacement: "" }])}>
        Add a route
      </Button>
    </Section>
  );
}
