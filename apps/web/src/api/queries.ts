import type { ConnectionOverview, Definitions, Page, Session } from "@rowtide/control/api-types";
import {
  type QueryKey,
  type UseMutationResult,
  type UseQueryOptions,
  type UseQueryResult,
  useMutation,
  useQuery,
  useQueryClient,
} from "@tanstack/react-query";
import { useRouter } from "next/navigation";
import { useState } from "react";
import { api, listAll } from "./client.ts";

export const SESSION_KEY = ["session"];

/** Starts the key of everything that is read from Rowtide's own store, which is cheap to read again. */
export const STORED = "stored";

export function useSession(): UseQueryResult<Session> {
  return useQuery({ queryKey: SESSION_KEY, queryFn: () => api<Session>("GET", "/session") });
}

export function useDefinitions(): UseQueryResult<Definitions> {
  return useQuery({
    queryKey: ["definitions"],
    queryFn: () => api<Definitions>("GET", "/definitions"),
    // Connectors can be installed while Rowtide runs.
    staleTime: 5000,
  });
}

type Options<Data> = Pick<UseQueryOptions<Data>, "refetchInterval" | "refetchOnMount"> & { readonly enabled?: boolean };

/** Asks while the page is being drawn, and not only afterwards, so that the server works meanwhile. */
export function useEarlyQuery<Data>(
  query: Options<Data> & { queryKey: QueryKey; queryFn: () => Promise<Data>; gcTime?: number },
): UseQueryResult<Data> {
  const client = useQueryClient();
  if (query.enabled !== false && !client.getQueryState(query.queryKey)) void client.prefetchQuery(query);
  return useQuery(query);
}

/** It is forgotten with its page, so that no form starts from an old copy. */
export function useStored<Data>(path: string, options?: Options<Data>): UseQueryResult<Data> {
  return useEarlyQuery({ queryKey: [STORED, path], queryFn: () => api<Data>("GET", path), gcTime: 0, ...options });
}

export interface Paging<Item> {
  readonly query: UseQueryResult<Page<Item>>;
  readonly page: number;
  readonly setPage: (page: number) => void;
}

/** One page at a time of a list that only the server can hold. Other filters start again at the first. */
export function usePages<Item>(
  path: string,
  filters: Readonly<Record<string, string>>,
  size: number,
  options?: Options<Page<Item>>,
): Paging<Item> {
  const list = `${path}?${new URLSearchParams({ ...filters, limit: `${size}` })}`;
  const [turned, setTurned] = useState({ list, page: 0 });
  if (turned.list !== list) setTurned({ list, page: 0 });
  const { page } = turned;
  const query = useStored<Page<Item>>(`${list}&offset=${page * size}`, options);
  return { query, page, setPage: (next) => setTurned({ list, page: next }) };
}

export function useList<Item>(path: string, options?: Options<Item[]>): UseQueryResult<Item[]> {
  return useEarlyQuery({ queryKey: [STORED, path, "all"], queryFn: () => listAll<Item>(path), ...options });
}

export function useConnections(): UseQueryResult<ConnectionOverview[]> {
  return useList<ConnectionOverview>("/overview", { refetchInterval: 3000 });
}

/** A change to the store. It stays pending until the page shows its effect. */
export function useChange<Result, Input = void>(
  change: (input: Input) => Promise<Result>,
): UseMutationResult<Result, Error, Input> {
  const client = useQueryClient();
  return useMutation({ mutationFn: change, onSuccess: () => client.invalidateQueries({ queryKey: [STORED] }) });
}

/** Deletes what the page shows, and leaves for a list that no longer has it. */
export function useDeletion(path: string, listPage: string): () => Promise<void> {
  const client = useQueryClient();
  const router = useRouter();
  return async () => {
    await api("DELETE", path);
    client.removeQueries({ queryKey: [STORED], type: "inactive" });
    router.replace(listPage);
  };
}
