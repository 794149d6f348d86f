import { useMutation } from "@tanstack/react-query";
import { LogOut, Menu, Moon, Sun, X } from "lucide-react";
import Link from "next/link";
import { usePathname } from "next/navigation";
import { useTheme } from "next-themes";
import { type ReactNode, useState } from "react";
import { type ApiError, api } from "../api/client.ts";
import { Button } from "../ui/button.tsx";
import { ErrorNotice } from "../ui/notice.tsx";
import { Brand } from "./brand.tsx";
import { CommandMenu } from "./command-menu.tsx";
import { SECTIONS } from "./sections.ts";

function SessionButtons(): ReactNode {
  const { resolvedTheme, systemTheme, setTheme } = useTheme();
  const otherTheme = resolvedTheme === "dark" ? "light" : "dark";
  const signOut = useMutation({
    mutationFn: () =>
      api("DELETE", "/session").catch((error: ApiError) => {
        // A session that has ended by itself needs no ending.
        if (error.status !== 401) throw error;
      }),
    // A new document holds nothing of the old session.
    onSuccess: () => location.assign("/"),
  });
  return (
    <>
      <ErrorNotice error={signOut.error} />
      <div className="flex justify-between">
        <Button variant="quiet" icon={LogOut} busy={signOut.isPending} onClick={() => signOut.mutate()}>
          Sign out
        </Button>
        <Button
          variant="quiet"
          icon={otherTheme === "dark" ? Moon : Sun}
          aria-label={`Switch to the ${otherTheme} theme`}
          onClick={() => setTheme(otherTheme === systemTheme ? "system" : otherTheme)}
        />
      </div>
    </>
  );
}

/** On a narrow screen it is a bar at the top, whose button unfolds the links. */
export function Sidebar(): ReactNode {
  const pathname = usePathname();
  const current = SECTIONS.findLast(({ href }) => pathname.startsWith(href));
  const [isUnfolded, setIsUnfolded] = useState(false);
  return (
    <aside className="flex shrink-0 flex-wrap items-center p-2 max-lg:border-b lg:sticky lg:top-0 lg:h-dvh lg:w-56 lg:flex-col lg:flex-nowrap lg:items-stretch lg:gap-3 lg:p-3 lg:pt-4">
      <Link href="/" className="mr-auto rounded-lg p-1.5">
        <Brand />
      </Link>
      <CommandMenu />
      <span className="flex lg:hidden">
        <Button
          variant="quiet"
          icon={isUnfolded ? X : Menu}
          aria-label="Menu"
          aria-expanded={isUnfolded}
          onClick={() => setIsUnfolded(!isUnfolded)}
        />
      </span>
      <div className={`flex w-full flex-col gap-2 max-lg:pt-2 lg:flex-1 ${isUnfolded ? "" : "max-lg:hidden"}`}>
        <nav aria-label="Main" className="flex-1 space-y-0.5">
          {SECTIONS.map((section) => (
            <Link
              key={section.href}
              href={section.href}
              aria-current={section === current ? "page" : undefined}
              className="group flex h-10 items-center gap-2.5 rounded-lg px-2.75 font-medium text-muted outline-offset-0 transition-colors hover:bg-line/60 hover:text-ink aria-[current]:bg-line aria-[current]:text-ink lg:h-8"
              onClick={() => setIsUnfolded(false)}
            >
              <section.icon className="group-aria-[current]:text-accent" />
              {section.label}
            </Link>
          ))}
        </nav>
        <SessionButtons />
      </div>
    </aside>
  );
}
