import type { View } from "@rowtide/control/api-types";
import type { UseQueryResult } from "@tanstack/react-query";
import { itemPath } from "../api/client.ts";
import { useList } from "../api/queries.ts";
import { endpointPage, VIEW } from "../endpoints/roles.ts";

export interface ViewProps {
  readonly view: View;
}

/** The path of both the list's page and its API. */
export const VIEWS = { href: "/views", label: "Views" };

export function viewPath(id: string): string {
  return itemPath(VIEWS.href, id);
}

export function viewPage(id: string): string {
  return endpointPage("source", id, VIEW);
}

export function useViews(refetchInterval?: number): UseQueryResult<View[]> {
  return useList<View>(VIEWS.href, { refetchInterval });
}

export function editPage(id: string): string {
  return `/views/edit?id=${id}`;
}

export function syncPage(id: string): string {
  return `/connections/new?viewId=${id}`;
}
