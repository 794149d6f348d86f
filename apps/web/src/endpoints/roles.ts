import type { Destination, Source } from "@rowtide/control/api-types";
import { Database, HardDriveDownload } from "lucide-react";
import { itemPath } from "../api/client.ts";

/** Sources and destinations differ only in these words, so they share every page. */
export const ROLES = {
  source: {
    path: "/sources",
    definitions: "sources",
    singular: "Source",
    plural: "Sources",
    purpose: "The databases, topics and services that Rowtide reads.",
    icon: Database,
  },
  destination: {
    path: "/destinations",
    definitions: "destinations",
    singular: "Destination",
    plural: "Destinations",
    purpose: "The databases, files, brokers and webhooks that Rowtide writes to.",
    icon: HardDriveDownload,
  },
} as const;

export type Role = keyof typeof ROLES;

/** The prop is not named `role`, which belongs to ARIA. */
export interface RoleProps {
  readonly as: Role;
}

export interface Endpoint {
  readonly id: string;
  readonly type: string;
  readonly name: string;
  readonly configuration: Readonly<Record<string, unknown>>;
}

export function toEndpoint(stored: Source | Destination): Endpoint {
  const { name, configuration } = stored;
  return "sourceId" in stored
    ? { id: stored.sourceId, type: stored.sourceType, name, configuration }
    : { id: stored.destinationId, type: stored.destinationType, name, configuration };
}

export function endpointPath(role: Role, id: string): string {
  return itemPath(ROLES[role].path, id);
}

/** A view stands wherever a source can, under this type. */
export const VIEW = "view";

export function endpointPage(role: Role, id: string, type?: string): string {
  if (type === VIEW) return `/views/view?id=${id}`;
  return `${ROLES[role].path}/view?id=${id}`;
}
