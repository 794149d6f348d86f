import { useRouter } from "next/navigation";
import { type ReactNode, useEffect, useRef, useState } from "react";
import { Confirm } from "./confirm.tsx";

/** Marks a move through the history that the user has confirmed. */
const CONFIRMED = "confirmed";

/** An item's tabs keep each other's edits. */
function isThisPage(address: string): boolean {
  const pageOf = ({ origin, pathname, searchParams }: URL): string => origin + pathname + searchParams.get("id");
  return pageOf(new URL(address)) === pageOf(new URL(location.href));
}

/** While it is on show, a link, the Back button, a reload and closing the tab all ask first. */
export function LeaveGuard({ loss }: { readonly loss: string }): ReactNode {
  const router = useRouter();
  const opener = useRef<HTMLElement>(null);
  const [asked, setAsked] = useState<{ readonly leave: () => unknown }>();

  useEffect(() => {
    const guarding = new AbortController();
    const options = { capture: true, signal: guarding.signal };
    const ask = (event: Event, leave: () => unknown): void => {
      event.preventDefault();
      // One question is enough, however many forms have edits.
      event.stopImmediatePropagation();
      opener.current = document.activeElement as HTMLElement;
      setAsked({ leave });
    };
    const onClick = (event: MouseEvent): void => {
      const link = (event.target as Element).closest<HTMLAnchorElement>("a[href]:not([target], [download])");
      const opensTab = event.metaKey || event.ctrlKey || event.shiftKey;
      if (link && !opensTab && !isThisPage(link.href)) ask(event, () => router.push(link.href));
    };
    const onNavigate = (event: NavigateEvent): void => {
      const { navigationType, cancelable, info, destination } = event;
      if (navigationType !== "traverse" || !cancelable || info === CONFIRMED || isThisPage(destination.url)) return;
      ask(event, () => navigation.traverseTo(destination.key, { info: CONFIRMED }));
    };
    addEventListener("beforeunload", (event) => event.preventDefault(), options);
    addEventListener("click", onClick, options);
    window.navigation?.addEventListener("navigate", onNavigate, options);
    return () => guarding.abort();
  }, [router]);

  return (
    asked && (
      <Confirm
        title="Leave without saving?"
        consequence={loss}
        verb="Leave"
        run={async () => asked.leave()}
        opener={opener}
        onClose={() => setAsked(undefined)}
      />
    )
  );
}
