import type { TableName } from "@rowtide/core";

/** The parts of the Airbyte protocol, version 0, that Rowtide reads. A connector may leave out any of them. */

export type Role = "source" | "destination";
export type Settings = Record<string, unknown>;

export interface StreamDescriptor {
  readonly name: string;
  readonly namespace?: string | null;
}

export interface AirbyteStream extends StreamDescriptor {
  readonly json_schema?: Record<string, unknown>;
  readonly supported_sync_modes?: readonly string[];
  readonly source_defined_cursor?: boolean;
  readonly default_cursor_field?: readonly string[];
  readonly source_defined_primary_key?: readonly (readonly string[])[];
  readonly is_resumable?: boolean;
}

export interface Message {
  readonly type: string;
  readonly log?: { readonly level?: string; readonly message?: unknown };
  readonly spec?: Record<string, unknown>;
  readonly connectionStatus?: { readonly status?: string; readonly message?: string };
  readonly catalog?: { readonly streams?: readonly AirbyteStream[] };
  readonly state?: { readonly type?: string; readonly stream?: unknown; readonly global?: unknown };
  readonly trace?: {
    readonly type?: string;
    readonly error?: { readonly message?: string; readonly internal_message?: string; readonly failure_type?: string };
    readonly stream_status?: { readonly stream_descriptor?: StreamDescriptor; readonly status?: string };
  };
  /** Connectors built on faros-airbyte-cdk report a failure beside a state, and exit with 0. */
  readonly sourceStatus?: { readonly status?: string; readonly message?: { readonly summary?: string } };
  readonly streamStatus?: { readonly status?: string };
  readonly control?: { readonly type?: string; readonly connectorConfig?: { readonly config?: unknown } };
}

export function nameOf({ namespace, name }: StreamDescriptor): TableName {
  return { namespace: namespace ?? "", name };
}

/** To a connector an empty namespace is not the same as none. */
export function descriptorOf({ namespace, name }: TableName): StreamDescriptor {
  return namespace ? { name, namespace } : { name };
}
