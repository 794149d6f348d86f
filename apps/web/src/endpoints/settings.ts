import type { FieldErrors } from "../api/client.ts";
import { drawable, hasParts, type Schema } from "./schema.ts";

/** What the API gives in place of a stored secret, and takes back as "leave it". */
export const MASK = "**********";

/** A number is the place of an item in a list. */
export type Path = readonly (string | number)[];

/** One field of a form, or a group of them. */
export interface Setting extends Schema {
  readonly path: Path;
  readonly title: string;
  readonly isRequired: boolean;
  /** A group's fields, or a list's items. */
  readonly parts?: readonly Setting[];
  /** The place in `oneOf` of the alternative that `parts` are of. */
  readonly chosen?: number;
  /** Nothing is sent for it, as the other settings stand. */
  readonly isUnused?: boolean;
  /** It lies in an item that has moved up its list, where the server would fill a mask from another item. */
  readonly hasMoved?: boolean;
}

export type Configuration = Readonly<Record<string, unknown>>;

/** The form's own notes in a draft. As symbols they are never sent. */
const CHOICE = Symbol("choice");
const MOVED = Symbol("moved");

interface Noted extends Configuration {
  /** `typed` is what was entered under each alternative, so that a look at another throws nothing away. */
  readonly [CHOICE]?: { readonly chosen: number; readonly typed: Readonly<Record<number, Configuration>> };
  readonly [MOVED]?: boolean;
}

function hasContent(value: unknown): boolean {
  if (typeof value === "object" && value) return Object.values(value).some(hasContent);
  return value !== undefined && value !== null && value !== "";
}

/** By its constants, or failing those by its fields. A default may be just the constant's value. */
function alternativeOf({ oneOf = [], default: fallback, isRequired }: Setting, draft: Noted | undefined): number {
  if (draft?.[CHOICE]) return draft[CHOICE].chosen;
  const value = draft ?? fallback;
  if (value === undefined) return isRequired ? 0 : -1;
  const fit = ({ properties = {} }: Schema): number =>
    Object.entries(properties).reduce((sum, [name, field]) => {
      const given = typeof value === "object" ? valueAt(value, [name]) : value;
      if (field.const !== undefined) return sum + (field.const === given ? 1000 : 0);
      return sum + (valueAt(value, [name]) === undefined ? 0 : 1);
    }, 0);
  const fits = oneOf.map(fit);
  return fits.indexOf(Math.max(...fits));
}

/** The value of a group once another of its alternatives is chosen. */
export function withAlternative(setting: Setting, draft: Noted | undefined, chosen: number): Noted {
  const typed = { ...draft?.[CHOICE]?.typed, [setting.chosen!]: draft ?? {} };
  return { ...typed[chosen], [CHOICE]: { chosen, typed } };
}

export function itemsOf(setting: Setting, value: unknown): readonly Noted[] {
  return Array.isArray(value) ? value : setting.isRequired ? [{}] : [];
}

export function withoutItem(items: readonly Noted[], index: number): Noted[] {
  return [...items.slice(0, index), ...items.slice(index + 1).map((item) => ({ ...item, [MOVED]: true }))];
}

function withParts(setting: Setting, value: unknown): Setting {
  if (!hasParts(setting)) return setting;
  const { items, oneOf, path, title } = setting;
  if (items) {
    const parts = itemsOf(setting, value).map((item, index) => {
      const place = { path: [...path, index], title: `${title} ${index + 1}`, description: undefined };
      return withParts({ ...items, ...place, isRequired: true, hasMoved: setting.hasMoved || item[MOVED] }, item);
    });
    return { ...setting, parts };
  }
  const draft = (value ?? undefined) as Noted | undefined;
  if (oneOf) {
    const chosen = alternativeOf(setting, draft);
    const parts = settingsOf(oneOf[chosen] ?? {}, draft, setting);
    return { ...setting, chosen, parts, isUnused: chosen < 0 };
  }
  const parts = settingsOf(setting, draft, setting);
  // An object that may be left out asks for its required fields only once it is begun.
  const isUnused = !setting.isRequired && !hasContent(draft) && parts.some(({ isRequired }) => isRequired);
  return { ...setting, parts, isUnused };
}

/** The fields of an object, in its order. Which there are depends on what `draft` has chosen. */
export function settingsOf(schema: Schema, draft: Configuration = {}, parent?: Setting): Setting[] {
  const { properties = {}, required = [] } = schema;
  return Object.entries(properties).map(([name, own]) => {
    const applies = Object.entries(own.when ?? {}).every(([sibling, values]) =>
      values.includes(String(draft[sibling] ?? properties[sibling]?.default)),
    );
    const fallback = own.default ?? undefined;
    const setting: Setting = {
      ...drawable(own),
      default: fallback,
      path: [...(parent?.path ?? []), name],
      title: own.title ?? name.replaceAll("_", " ").replace(/^./, (letter) => letter.toUpperCase()),
      advanced: own.advanced || parent?.advanced,
      hasMoved: parent?.hasMoved,
      isRequired: applies && fallback === undefined && Boolean(own.needed || required.includes(name)),
    };
    return applies ? withParts(setting, draft[name]) : { ...setting, hidden: true, isUnused: true };
  });
}

export function isShown(setting: Setting): boolean {
  return !setting.hidden && setting.const === undefined;
}

export function valueAt(configuration: unknown, path: Path): unknown {
  return path.reduce((parent, name) => (parent as Configuration | undefined)?.[name], configuration);
}

export function withValue<Holder>(holder: Holder, [name, ...rest]: Path, value: unknown): Holder {
  const inner = rest.length > 0 ? withValue(valueAt(holder, [name!]), rest, value) : value;
  const copy: object = typeof name === "number" ? [...((holder ?? []) as unknown[])] : { ...(holder as object) };
  return Object.assign(copy, { [name!]: inner }) as Holder;
}

export function isNumeric({ type }: Schema): boolean {
  return type === "integer" || type === "number";
}

/** Text that is not what its type asks for stays text, which `mistakesIn` then reports. */
function parseText(schema: Schema, text: string): unknown {
  if (isNumeric(schema)) {
    return /^\s*-?\d+(\.\d+)?\s*$/.test(text) && Math.abs(Number(text)) < 2 ** 53 ? Number(text) : text;
  }
  try {
    return schema.type === "json" ? JSON.parse(text) : text;
  } catch {
    return text;
  }
}

/** Undefined for a field that was left empty, so that the connector's default applies. */
export function parseSetting(schema: Schema, typed: unknown): unknown {
  if (Array.isArray(typed) && schema.type === "array") {
    return typed.map((item) => parseSetting(schema.items ?? {}, item)).filter((item) => item !== undefined);
  }
  if (typeof typed !== "string") return typed;
  // Spaces are part of a password.
  return (schema.secret ? typed : typed.trim()) === "" ? undefined : parseText(schema, typed);
}

function toSent(setting: Setting, typed: unknown): unknown {
  const { parts, isRequired } = setting;
  if (setting.isUnused) return undefined;
  if (!parts) {
    const unticked = setting.type === "boolean" && isRequired ? false : undefined;
    return setting.const ?? parseSetting(setting, typed) ?? setting.default ?? unticked;
  }
  const sent = setting.items
    ? parts.map((item, index) => toSent(item, valueAt(typed, [index])))
    : toConfiguration(parts, (typed ?? {}) as Configuration);
  return isRequired || setting.oneOf || hasContent(sent) ? sent : undefined;
}

/** Turns what was typed into what is sent, with the defaults. Whatever the form has no field for passes through. */
export function toConfiguration(settings: readonly Setting[], draft: Configuration): Configuration {
  const sent = settings.map((setting) => [setting.path.at(-1), toSent(setting, draft[setting.path.at(-1)!])]);
  return { ...draft, ...Object.fromEntries(sent) };
}

function mistakeAt(setting: Setting, value: unknown): string | undefined {
  const { title, isRequired, items } = setting;
  if (value === MASK) return setting.hasMoved ? "Enter it again, as its item has moved up the list" : undefined;
  if (isRequired && value === undefined) return `${title} is required`;
  if (setting.type === "json") return typeof value === "string" ? `${title} must be JSON` : undefined;
  const hasText = [value].flat().some((item) => typeof item === "string");
  return isNumeric(items ?? setting) && hasText ? `${title} must be a number` : undefined;
}

export function errorPath({ path }: Pick<Setting, "path">): string[] {
  return ["configuration", ...path.map(String)];
}

/** The mistakes that need no server to see, all at once. */
export function mistakesIn(settings: readonly Setting[], configuration: Configuration): FieldErrors {
  return settings.flatMap((setting) => {
    if (setting.isUnused || !isShown(setting)) return [];
    if (setting.parts) return mistakesIn(setting.parts, configuration);
    const message = mistakeAt(setting, valueAt(configuration, setting.path));
    return message ? { path: errorPath(setting), message } : [];
  });
}
