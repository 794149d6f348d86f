import { defaultRangeExtractor, useVirtualizer } from "@tanstack/react-virtual";
import { type KeyboardEvent, memo, type ReactNode, useRef, useState } from "react";
import { flushSync } from "react-dom";

/** Up to here a list is drawn whole, and scrolls with the page. */
const SHORT = 50;
const PAGE_ROWS = 10;
/** The control of a row that the arrow keys move between. */
const HANDLE = "input[type=checkbox]";

interface LongListProps<Item> {
  readonly label: string;
  readonly items: readonly Item[];
  readonly keyOf: (item: Item) => string;
  /** The usual height in pixels. Each row is measured once it is drawn. */
  readonly rowHeight: number;
  /** A row's controls take `tabIndex`, so that Tab leaves the list and does not visit thousands of rows. */
  readonly children: (item: Item, tabIndex: number | undefined) => ReactNode;
}

/** Scrolling draws only the rows that come into sight. */
const Row = memo(
  ({ draw, item, tabIndex }: { draw(item: unknown, tabIndex?: number): ReactNode; item: unknown; tabIndex?: number }) =>
    draw(item, tabIndex),
);

export function LongList<Item>(props: LongListProps<Item>): ReactNode {
  const { label, items, keyOf, children } = props;
  if (items.length > SHORT) return <WindowedList {...props} />;
  return (
    <ul aria-label={label} className="divide-y">
      {items.map((item) => (
        <li key={keyOf(item)}>{children(item, undefined)}</li>
      ))}
    </ul>
  );
}

function WindowedList<Item>({ label, items, keyOf, rowHeight, children }: LongListProps<Item>): ReactNode {
  const frame = useRef<HTMLDivElement>(null);
  const [focused, setFocused] = useState(0);
  const last = items.length - 1;
  const current = Math.min(focused, last);
  const rows = useVirtualizer({
    count: items.length,
    getScrollElement: () => frame.current,
    estimateSize: () => rowHeight,
    overscan: 8,
    // The current row stays drawn wherever the list is scrolled, or the focus would be lost with it.
    rangeExtractor: (range) => [...new Set([...defaultRangeExtractor(range), current])].sort((a, b) => a - b),
  });

  function move(event: KeyboardEvent): void {
    const steps: Record<string, number> = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: PAGE_ROWS,
      PageUp: -PAGE_ROWS,
      End: last,
      Home: -last,
    };
    const handleOf = (index: number): HTMLElement | null =>
      frame.current!.querySelector(`[data-index="${index}"] ${HANDLE}`);
    const step = steps[event.key];
    if (!step || event.target !== handleOf(current)) return;
    event.preventDefault();
    const next = Math.max(0, Math.min(current + step, last));
    flushSync(() => setFocused(next));
    handleOf(next)?.focus();
  }

  return (
    <div ref={frame} className="max-h-[max(20rem,62dvh)] overflow-y-auto rounded-b-xl">
      <ul
        aria-label={`${label}. The arrow keys, Home and End move between them.`}
        className="relative"
        style={{ height: rows.getTotalSize() }}
        onKeyDown={move}
      >
        {rows.getVirtualItems().map(({ index, start }) => (
          <li
            key={keyOf(items[index]!)}
            ref={rows.measureElement}
            data-index={index}
            aria-posinset={index + 1}
            aria-setsize={items.length}
            className="absolute inset-x-0 border-b"
            style={{ top: start }}
            onFocus={() => setFocused(index)}
          >
            <Row draw={children} item={items[index]} tabIndex={index === current ? undefined : -1} />
          </li>
        ))}
      </ul>
    </div>
  );
}
