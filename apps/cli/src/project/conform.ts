import { type FieldError, isObject, type JsonSchema } from "@rowtide/control/api-schemas";
import { didYouMean } from "@rowtide/core";

const BOOLEANS = new Map(Object.entries({ true: true, yes: true, on: true, false: false, no: false, off: false }));
const NUMBER = /^[+-]?\d+(\.\d+)?$/;

/** Choices may be typed in any case, and with `-` or `_`. */
export function spelling(choice: unknown): string {
  return String(choice).trim().toLowerCase().replaceAll("-", "_");
}

export function unknownField(typed: string, fields: readonly string[]): string {
  return `Unknown field.${didYouMean(typed, fields) || ` The fields here are ${fields.join(", ")}.`}`;
}

export function unknownChoice(typed: unknown, choices: readonly unknown[]): string {
  const all = ` Use ${choices.join(", ")}.`.replace(/, ([^,]*)$/, " or $1");
  if (typeof typed !== "string") return `Required.${all}`;
  return `${JSON.stringify(typed)} is not supported.${didYouMean(typed, choices.map(String)) || all}`;
}

function alternativesOf(schema: JsonSchema | undefined): JsonSchema[] {
  // A choice may leave its type to the schema around it.
  const inherit = (one: JsonSchema): JsonSchema[] => alternativesOf({ type: schema!.type, ...one });
  return (schema?.anyOf ?? schema?.oneOf)?.flatMap(inherit) ?? (schema ? [schema] : []);
}

/**
 * Gives a value the types of its schema, and notes each field that the schema lacks. The file's scalars are all read as
 * text, so that a password such as 007 stays as it was typed, and a variable can give a number.
 */
export function conform(
  schema: JsonSchema | undefined,
  value: unknown,
  path: string[],
  mistakes: FieldError[],
): unknown {
  const alternatives = alternativesOf(schema);
  const ofType = (...types: string[]): JsonSchema[] => alternatives.filter(({ type }) => types.includes(String(type)));
  const [list] = ofType("array");
  if (list) {
    const items = [value].flat().map((item, index) => {
      return item === null ? undefined : conform(list.items as JsonSchema, item, [...path, String(index)], mistakes);
    });
    return items.filter((item) => item !== undefined);
  }
  if (isObject(value)) return conformObject(ofType("object"), value, path, mistakes);
  if (typeof value !== "string") return value ?? undefined;
  if (ofType("boolean").length > 0) return BOOLEANS.get(spelling(value)) ?? value;
  return ofType("integer", "number").length > 0 && NUMBER.test(value.trim()) ? Number(value) : value;
}

/** Alternatives are told apart by a field that is constant in each. With no such field, any field of theirs will do. */
function chosenShape(
  shapes: JsonSchema[],
  value: Record<string, unknown>,
  path: string[],
  mistakes: FieldError[],
): JsonSchema | undefined {
  const constant = (shape: JsonSchema, field: string): unknown => Object(shape.properties?.[field]).const;
  const isTag = (field: string): boolean => shapes.every((shape) => constant(shape, field) !== undefined);
  const tag = Object.keys(shapes[0]!.properties ?? {}).find(isTag);
  if (!tag) return { properties: Object.assign({}, ...shapes.map(({ properties }) => properties)) };
  const choices = shapes.map((shape) => constant(shape, tag));
  const shape = shapes[choices.map(spelling).indexOf(spelling(value[tag]))];
  if (!shape) mistakes.push({ path: [...path, tag], message: unknownChoice(value[tag], choices) });
  return shape;
}

function conformObject(
  shapes: JsonSchema[],
  value: Record<string, unknown>,
  path: string[],
  mistakes: FieldError[],
): unknown {
  const shape = shapes.length > 1 ? chosenShape(shapes, value, path, mistakes) : shapes[0];
  if (!shape?.properties) return value;
  const fields = new Map(Object.entries(shape.properties as Record<string, JsonSchema>));
  const conformed = Object.entries(value).map(([field, inner]) => {
    if (!fields.has(field) && !shape.additionalProperties) {
      mistakes.push({ path: [...path, field], message: unknownField(field, [...fields.keys()]) });
    }
    return [field, conform(fields.get(field), inner, [...path, field], mistakes)];
  });
  return Object.fromEntries(conformed.filter(([, inner]) => inner !== undefined));
}
