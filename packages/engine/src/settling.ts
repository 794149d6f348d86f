export function settlesWithin(promise: Promise<unknown>, milliseconds: number): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, milliseconds, false);
    void Promise.allSettled([promise]).then(() => {
      clearTimeout(timer);
      resolve(true);
    });
  });
}
