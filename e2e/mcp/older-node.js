const fsWithGlob = `
  export * from "node:fs";
  export { default } from "node:fs";
  export function globSync() { throw new Error("this scenario needs Node 22"); }`;

/** @type {import("node:module").ResolveHook} */
export function resolve(specifier, context, next) {
  if (specifier === "fs" && context.parentURL?.includes("/conformance/")) {
    return { url: `data:text/javascript,${encodeURIComponent(fsWithGlob)}`, shortCircuit: true };
  }
  return next(specifier, context);
}
