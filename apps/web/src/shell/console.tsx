"use client";

import { usePathname, useRouter } from "next/navigation";
import { Activity, type PropsWithChildren, type ReactNode, Suspense, useEffect, useRef, useState } from "react";
import { useDefinitions, useSession } from "../api/queries.ts";
import { connectionPage } from "../connections/addresses.ts";
import { Loaded } from "../ui/loaded.tsx";
import { Doorstep } from "./brand.tsx";
import { Sidebar } from "./sidebar.tsx";
import { LinkNeeded, SignIn } from "./sign-in.tsx";

/** By then the first page has its own data. */
const PREFETCH_AFTER_MS = 400;

function Content({ children }: PropsWithChildren): ReactNode {
  // Most pages need these, and would otherwise ask only once their own data is in.
  useDefinitions();
  const router = useRouter();
  useEffect(() => {
    // The page with the most code, and the one that most visits lead to.
    const timer = setTimeout(() => router.prefetch(connectionPage("")), PREFETCH_AFTER_MS);
    return () => clearTimeout(timer);
  }, [router]);
  const main = useRef<HTMLElement>(null);
  const pathname = usePathname();
  const shown = useRef(pathname);
  useEffect(() => {
    // The keyboard goes on in a new page, and not at the link that led there. A field may have taken the focus itself.
    const isNew = shown.current !== pathname;
    if (isNew && !main.current!.contains(document.activeElement)) main.current!.focus({ preventScroll: true });
    shown.current = pathname;
  }, [pathname]);
  return (
    <main
      ref={main}
      id="content"
      tabIndex={-1}
      className="min-w-0 flex-1 bg-canvas p-4 pb-12 outline-none sm:px-8 sm:pt-7 lg:my-2 lg:mr-2 lg:rounded-xl lg:border lg:shadow-panel"
    >
      <div className="@container mx-auto max-w-6xl space-y-5">
        <Suspense>{children}</Suspense>
      </div>
    </main>
  );
}

/** The frame of every page that needs a session. */
export function Console({ children }: PropsWithChildren): ReactNode {
  const session = useSession();
  const [wasSignedIn, setWasSignedIn] = useState(false);
  if (!session.data) {
    return (
      session.isError && (
        <Doorstep title="Cannot reach Rowtide">
          <Loaded query={session}>{() => null}</Loaded>
        </Doorstep>
      )
    );
  }
  const { signedIn, setupRequired } = session.data;
  if (signedIn && !wasSignedIn) setWasSignedIn(true);
  return (
    <>
      {!signedIn && (setupRequired ? <LinkNeeded /> : <SignIn hasExpired={wasSignedIn} />)}
      {wasSignedIn && (
        // When a session expires the page is only hidden, so what was typed is still there after signing in.
        <Activity mode={signedIn ? "visible" : "hidden"}>
          <div className="flex min-h-dvh max-lg:flex-col">
            <a href="#content" className="panel fixed top-2 left-2 z-50 px-3 py-2 not-focus:sr-only">
              Skip to content
            </a>
            <Sidebar />
            <Content>{children}</Content>
          </div>
        </Activity>
      )}
    </>
  );
}
