/** What stands before and after the tuples of a binary COPY: a signature, no flags, no extension; and a count of -1. */
export const BINARY_COPY_HEADER = Buffer.from("PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0", "latin1");
export const BINARY_COPY_TRAILER = Buffer.from([0xff, 0xff]);
