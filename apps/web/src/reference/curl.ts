import { bodyOf, type Operation, type Schema, variantsOf } from "./openapi.ts";

/** The least that fits the schema, with a `<name>` wherever the reader has to fill in text. */
function exampleOf(schema: Schema, name: string): unknown {
  const given = schema.const ?? schema.default ?? schema.enum?.[0];
  if (given !== undefined) return given;
  const [variant] = variantsOf(schema);
  if (variant) return exampleOf(variant, name);
  if (schema.items) return [exampleOf(schema.items, name)];
  if (schema.type === "boolean") return true;
  if (schema.type === "integer" || schema.type === "number") return Math.max(schema.minimum ?? 1, 1);
  if (schema.type !== "object") return `<${name}>`;
  const needed = Object.entries(schema.properties ?? {}).filter(
    ([key, property]) => schema.required?.includes(key) || "const" in property,
  );
  return Object.fromEntries(needed.map(([key, property]) => [key, exampleOf(property, key)]));
}

/** The ids in the address are variables of the shell, as the token is. */
export function curlOf(operation: Operation, root: string): string {
  const { method, path, parameters, security } = operation;
  const variable = (name: string): string => `$${name.replace(/[A-Z]/g, "_$&").toUpperCase()}`;
  const query = parameters
    .filter((parameter) => parameter.in === "query" && parameter.required)
    .map(({ name }) => `${name}=${variable(name)}`)
    .join("&");
  const url = root + path.replace(/\{(\w+)\}/g, (_, name: string) => variable(name)) + (query && `?${query}`);
  const body = bodyOf(operation);
  const json = body && JSON.stringify(exampleOf(body, "body"), null, 2).replaceAll("\n", "\n  ");
  return [
    `curl ${method === "GET" ? "" : `-X ${method} `}"${url}"`,
    ...(security?.length === 0 ? [] : ['-H "Authorization: Bearer $TOKEN"']),
    ...(json ? ['-H "Content-Type: application/json"', `-d '${json.replaceAll("'", "'\\''")}'`] : []),
  ].join(" \\\n  ");
}
