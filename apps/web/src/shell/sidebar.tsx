import { useMutation } from "@tanstack/react-query";
import { Bell, Layers, LogOut, Moon, Settings, Sun, Waypoints } from "lucide-react";
import Link from "next/link";
import { usePathname } from "next/navigation";
import { useTheme } from "next-themes";
import type { ReactNode } from "react";
import { type ApiError, api } from "../api/client.ts";
import { ROLES } from "../endpoints/roles.ts";
import { Button } from "../ui/button.tsx";
import { ErrorNotice } from "../ui/notice.tsx";
import { Brand } from "./brand.tsx";

const SECTIONS = [
  { href: "/", label: "Connections", icon: Waypoints },
  ...Object.values(ROLES).map(({ path, plural, icon }) => ({ href: path, label: plural, icon })),
  { href: "/views", label: "Views", icon: Layers },
  { href: "/alerts", label: "Alerts", icon: Bell },
  { href: "/settings", label: "Settings", icon: Settings },
];

export function Sidebar(): ReactNode {
  const pathname = usePathname();
  const current = SECTIONS.findLast(({ href }) => pathname.startsWith(href));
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
    <div className="flex flex-wrap items-center gap-y-2 p-3 lg:sticky lg:top-0 lg:h-dvh lg:flex-col lg:flex-nowrap lg:items-stretch lg:gap-y-4">
      <Link href="/" className="mr-auto rounded-lg p-1.5">
        <Brand />
      </Link>
      <nav
        aria-label="Main"
        className="flex w-full max-lg:order-1 max-sm:grid max-sm:grid-cols-3 sm:gap-0.5 lg:flex-1 lg:flex-col"
      >
        {SECTIONS.map((section) => (
          <Link
            key={section.href}
            href={section.href}
            aria-current={section === current ? "page" : undefined}
            className="group flex h-9 items-center gap-2.5 rounded-lg px-1 font-medium max-sm:justify-center text-muted hover:text-ink aria-[current]:bg-sunken aria-[current]:text-ink sm:px-3"
          >
            <section.icon className="group-aria-[current]:text-accent max-sm:hidden" />
            {section.label}
          </Link>
        ))}
      </nav>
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
    </div>
  );
}
