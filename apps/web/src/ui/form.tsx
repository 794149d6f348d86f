import { ChevronDown, Search } from "lucide-react";
import {
  type ComponentProps,
  createContext,
  type PropsWithChildren,
  type ReactNode,
  use,
  useId,
  useLayoutEffect,
  useRef,
  useState,
} from "react";
import { ApiError } from "../api/client.ts";
import { ActionBar } from "./action-bar.tsx";
import { Actions } from "./layout.tsx";
import { ErrorNotice, Prose } from "./notice.tsx";

const FieldErrorsContext = createContext<ApiError | undefined>(undefined);

/** These problems' hints speak of the request, and each field's own message says enough. */
const HINTS_FOR_PROGRAMS = new Set<string | undefined>(["INVALID_REQUEST", "SECRET_REQUIRED"]);

interface FormProps extends PropsWithChildren {
  readonly error: Error | null;
  readonly onSubmit: () => void;
  readonly actions: ReactNode;
  /** Keeps the actions, and their error, in sight. */
  readonly isLong?: boolean;
}

/** Hands each field its own error, and shows above the actions an error that no field took. */
export function Form({ error, onSubmit, actions, isLong, children }: FormProps): ReactNode {
  const form = useRef<HTMLFormElement>(null);
  const [isAtField, setIsAtField] = useState(false);
  useLayoutEffect(() => {
    const invalid = error ? [...form.current!.querySelectorAll<HTMLElement>("[aria-invalid=true]")] : [];
    for (const field of invalid) field.closest("details")?.setAttribute("open", "");
    invalid[0]?.focus();
    setIsAtField(invalid.length > 0);
  }, [error]);

  const notice = !isAtField && <ErrorNotice error={error} />;
  return (
    <form
      ref={form}
      noValidate
      className="min-w-0 space-y-5"
      onSubmit={(event) => {
        event.preventDefault();
        onSubmit();
      }}
    >
      <FieldErrorsContext value={error instanceof ApiError ? error : undefined}>{children}</FieldErrorsContext>
      {!isLong && notice}
      {isLong ? <ActionBar notice={notice}>{actions}</ActionBar> : <Actions>{actions}</Actions>}
    </form>
  );
}

export interface ControlProps {
  readonly id: string;
  readonly "aria-invalid": boolean;
  readonly "aria-describedby": string;
}

interface FieldProps {
  readonly label: string;
  /** Where the value lies in the request, which is how the API names it in an error. */
  readonly path?: readonly string[];
  readonly description?: ReactNode;
  readonly optional?: boolean;
  readonly error?: string;
  readonly children: (control: ControlProps) => ReactNode;
}

export function Field({ label, path, description, optional, error, children }: FieldProps): ReactNode {
  const id = useId();
  const refusal = use(FieldErrorsContext);
  const refused = refusal?.errors.find((found) => path?.every((name, depth) => found.path[depth] === name));
  const message = error ?? refused?.message;
  return (
    <div className="min-w-0 space-y-1.5">
      <div className="flex items-baseline justify-between gap-2">
        <label htmlFor={id} className="font-medium">
          {label}
        </label>
        {optional && <span className="text-xs text-muted">Optional</span>}
      </div>
      {children({ id, "aria-invalid": Boolean(message), "aria-describedby": `${id}-about` })}
      <div id={`${id}-about`} className="text-xs empty:hidden">
        {message && <p className="font-medium text-bad">{message}</p>}
        {refused && refusal?.hint && !HINTS_FOR_PROGRAMS.has(refusal.code) && (
          <p className="text-bad">
            <Prose text={refusal.hint} />
          </p>
        )}
        {description && <p className="whitespace-pre-line text-muted">{description}</p>}
      </div>
    </div>
  );
}

type Valued<Tag extends "input" | "select"> = Omit<ComponentProps<Tag>, "onChange" | "className"> & {
  readonly onChange: (value: string) => void;
};

export function Input({ onChange, ...rest }: Valued<"input">): ReactNode {
  return (
    <input
      className="control"
      autoComplete="off"
      autoCapitalize="none"
      spellCheck={false}
      onChange={(event) => onChange(event.target.value)}
      {...rest}
    />
  );
}

type TextFieldProps = Omit<FieldProps, "children"> & Valued<"input">;

export function TextField({ label, path, description, optional, error, ...input }: TextFieldProps): ReactNode {
  return (
    <Field {...{ label, path, description, optional, error }}>{(control) => <Input {...control} {...input} />}</Field>
  );
}

interface CheckboxProps extends Omit<ComponentProps<"input">, "onChange" | "className"> {
  readonly label: string;
  readonly description: ReactNode;
  readonly onChange: (isChecked: boolean) => void;
}

export function Checkbox({ label, description, onChange, ...input }: CheckboxProps): ReactNode {
  const id = useId();
  return (
    <div className="grid min-w-0 grid-cols-[auto_minmax(0,1fr)] items-center gap-x-2">
      <input
        id={id}
        type="checkbox"
        aria-describedby={`${id}-about`}
        onChange={(event) => onChange(event.target.checked)}
        {...input}
      />
      <label htmlFor={id} className="w-fit font-medium">
        {label}
      </label>
      <p id={`${id}-about`} className="col-start-2 text-xs text-muted">
        {description}
      </p>
    </div>
  );
}

export function Select({ onChange, ...rest }: Valued<"select">): ReactNode {
  return (
    <div className="relative min-w-0">
      <select
        className="control appearance-none truncate pr-8"
        onChange={(event) => onChange(event.target.value)}
        {...rest}
      />
      <ChevronDown className="pointer-events-none absolute top-2.5 right-2.5 text-muted" />
    </div>
  );
}

export function SearchBox({ label, ...input }: Valued<"input"> & { readonly label: string }): ReactNode {
  return (
    <div className="relative min-w-40 flex-1 *:[input]:pl-9">
      <Search className="pointer-events-none absolute top-2.5 left-3 text-muted" />
      <Input
        type="search"
        aria-label={label}
        placeholder={label}
        // Enter must not submit the form around it.
        onKeyDown={(event) => event.key === "Enter" && event.preventDefault()}
        {...input}
      />
    </div>
  );
}

/** The text holds every word of the search, in any order and case. */
export function matchesSearch(search: string, text: string): boolean {
  const lowered = text.toLowerCase();
  return search
    .toLowerCase()
    .split(/\s+/)
    .every((word) => lowered.includes(word));
}
