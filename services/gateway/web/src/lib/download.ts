/** Saves content as a file. It gets no type, so that its address can never open as a page of this origin. */
export function download(content: Blob | string, name: string) {
  const href = URL.createObjectURL(new Blob([content], { type: 'application/octet-stream' }));
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
