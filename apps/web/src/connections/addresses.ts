import type { Connection, TimelineFilter } from "@rowtide/control/api-types";
import { itemPath } from "../api/client.ts";
import type { Named } from "../streams/selection.ts";

export interface ConnectionProps {
  readonly connection: Connection;
}

export function connectionPath(id: string): string {
  return itemPath("/connections", id);
}

export function timelinePath(id: string): string {
  return `${connectionPath(id)}/timeline`;
}

export function openIncidentsPath(id: string): string {
  return `/incidents?status=open&connectionId=${id}`;
}

export function connectionPage(id: string, tab?: string): string {
  return `/connections/view?id=${id}${tab ? `&tab=${tab}` : ""}`;
}

export function timelinePage(id: string, show: TimelineFilter): string {
  return `${connectionPage(id, "timeline")}&show=${show}`;
}

export function previewPage(id: string, { namespace, name }: Named): string {
  return `${connectionPage(id, "preview")}&${new URLSearchParams({ namespace, name })}`;
}

export function jobPage(id: string, jobId: number): string {
  return `${connectionPage(id, "timeline")}&job=${jobId}`;
}

/** What one verify or repair job found. */
export function resultPage(id: string, jobId: number): string {
  return `${connectionPage(id, "verification")}&job=${jobId}`;
}
