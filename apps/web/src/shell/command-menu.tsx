import { Command } from "cmdk";
import { Search } from "lucide-react";
import { Dialog } from "radix-ui";
import { type ReactNode, useEffect, useRef, useState } from "react";
import { matchesSearch } from "../ui/form.tsx";
import { Link } from "../ui/link.tsx";
import { ErrorNotice } from "../ui/notice.tsx";
import { usePlaces } from "./use-places.ts";

const MOST_IN_A_GROUP = 20;

function Choices({ onChoose }: { readonly onChoose: (href: string) => void }): ReactNode {
  const [search, setSearch] = useState("");
  const { groups, isLoading, error } = usePlaces();
  const found = Object.entries(groups)
    .map(([heading, places = []]) => ({ heading, places: places.filter(({ label }) => matchesSearch(search, label)) }))
    .filter(({ places }) => places.length > 0);
  return (
    <Command label="Go to" shouldFilter={false} vimBindings={false} loop>
      <div className="flex items-center gap-3 border-b px-4">
        <Search className="text-muted" />
        <Command.Input
          value={search}
          onValueChange={setSearch}
          placeholder="A connection, source, destination, view or page"
          className="h-12 min-w-0 flex-1 outline-none placeholder:text-muted"
        />
      </div>
      <Command.List label="Places" className="max-h-[min(24rem,55dvh)] scroll-py-2 overflow-y-auto">
        {found.map(({ heading, places }) => (
          <Command.Group
            key={heading}
            heading={<span className="block px-2.5 py-1.5 text-xs font-medium text-muted">{heading}</span>}
            className="p-1.5"
          >
            {places.slice(0, MOST_IN_A_GROUP).map(({ href, label, icon: Icon, detail }) => (
              <Command.Item
                key={href}
                value={href}
                onSelect={() => onChoose(href)}
                className="flex h-9 cursor-pointer items-center gap-2.5 rounded-lg px-2.5 aria-selected:bg-line/70"
              >
                <Icon className="text-muted" />
                <span className="flex-1 truncate">{label}</span> <span className="text-xs text-muted">{detail}</span>
              </Command.Item>
            ))}
          </Command.Group>
        ))}
      </Command.List>
      <p role="status" className="py-10 text-center text-muted empty:hidden">
        {found.length === 0 && (isLoading ? "Loading…" : "Nothing has that name.")}
      </p>
      <div className="p-3 empty:hidden">
        <ErrorNotice error={error} />
      </div>
      <p className="flex gap-1.5 border-t px-4 py-2.5 text-xs text-muted max-sm:hidden">
        <kbd>↑</kbd>
        <kbd>↓</kbd> choose <kbd className="ml-3">Enter</kbd> open <kbd className="ml-3">Esc</kbd> close
      </p>
    </Command>
  );
}

/** A button, and Ctrl+K or ⌘K, open a search for anything that has a page. */
export function CommandMenu(): ReactNode {
  const [isOpen, setIsOpen] = useState(false);
  const [chosen, setChosen] = useState<string>();
  const link = useRef<HTMLAnchorElement>(null);
  const toRefocus = useRef<Element>(null);
  useEffect(() => {
    const toggle = (event: KeyboardEvent): void => {
      if (event.key?.toLowerCase() !== "k" || !(event.metaKey || event.ctrlKey) || event.defaultPrevented) return;
      event.preventDefault();
      setIsOpen((wasOpen) => !wasOpen);
    };
    addEventListener("keydown", toggle);
    return () => removeEventListener("keydown", toggle);
  }, []);
  const go = (href: string): void => {
    setChosen(href);
    setIsOpen(false);
  };
  return (
    <Dialog.Root open={isOpen} onOpenChange={setIsOpen}>
      <Dialog.Trigger
        aria-keyshortcuts="Control+K Meta+K"
        className="flex h-9 items-center gap-2.5 rounded-lg px-2.5 text-muted hover:text-ink lg:border lg:bg-surface lg:shadow-panel"
      >
        <Search />
        <span className="flex-1 text-left max-lg:sr-only">Go to…</span>
        <kbd aria-hidden className="max-lg:hidden">
          {navigator.userAgent.includes("Mac") ? "⌘K" : "Ctrl K"}
        </kbd>
      </Dialog.Trigger>
      {/* A click on a link, unlike the router, lets a form with unsaved edits ask first. */}
      {chosen && <Link ref={link} href={chosen} hidden />}
      <Dialog.Portal>
        <Dialog.Overlay className="overlay items-start pt-[14dvh]">
          <Dialog.Content
            aria-describedby={undefined}
            className="dialog max-w-xl space-y-0 p-0"
            // Radix would hand the focus to the button, also when the shortcut was pressed elsewhere.
            onOpenAutoFocus={() => {
              toRefocus.current = document.activeElement;
            }}
            onCloseAutoFocus={(event) => {
              event.preventDefault();
              (toRefocus.current as HTMLElement | null)?.focus({ preventScroll: true });
              link.current?.click();
              setChosen(undefined);
            }}
          >
            <Dialog.Title className="sr-only">Go to</Dialog.Title>
            <Choices onChoose={go} />
          </Dialog.Content>
        </Dialog.Overlay>
      </Dialog.Portal>
    </Dialog.Root>
  );
}
