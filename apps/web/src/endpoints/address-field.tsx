import type { ParsedAddress } from "@rowtide/control/api-types";
import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useEffect, useRef, useState } from "react";
import { type ApiError, api } from "../api/client.ts";
import { Button } from "../ui/button.tsx";
import { Field, Input } from "../ui/form.tsx";
import { ROLES, type RoleProps } from "./roles.ts";

const WORDS = {
  source: {
    label: "Paste a connection URL",
    placeholder: "postgres://user:password@host:5432/database",
    about: "Rowtide fills in the form and tests it. A line from an .env file or a JDBC URL will do.",
  },
  destination: {
    label: "Paste a connection URL, or name a file",
    placeholder: "shop.duckdb  or  postgres://user:password@host:5432/warehouse",
    about: "Rowtide fills in the form and tests it. A folder such as out/ gets JSON lines.",
  },
};

interface AddressFieldProps extends RoleProps {
  readonly onParsed: (parsed: ParsedAddress) => void;
}

export function AddressField({ as: role, onParsed }: AddressFieldProps): ReactNode {
  const [typed, setTyped] = useState("");
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => input.current?.focus(), []);
  const parse = useMutation<ParsedAddress, ApiError, string>({
    mutationFn: (address) => api("POST", `${ROLES[role].path}/parse`, { address }),
    onSuccess(parsed) {
      // It may hold a password, which should not stay on show.
      setTyped("");
      onParsed(parsed);
    },
  });
  const { label, placeholder, about } = WORDS[role];
  return (
    <form
      className="panel p-4"
      onSubmit={(event) => {
        event.preventDefault();
        parse.mutate(typed);
      }}
    >
      <Field label={label} error={parse.error?.message} description={parse.error?.hint ?? about}>
        {(control) => (
          <div className="flex gap-2 *:[input]:font-mono">
            <Input
              {...control}
              ref={input}
              placeholder={placeholder}
              value={typed}
              onChange={setTyped}
              onInput={({ nativeEvent, currentTarget }) => {
                if (nativeEvent.inputType === "insertFromPaste") parse.mutate(currentTarget.value);
              }}
            />
            <Button type="submit" busy={parse.isPending}>
              Fill in
            </Button>
          </div>
        )}
      </Field>
    </form>
  );
}
