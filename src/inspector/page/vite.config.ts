import { fileURLToPath } from 'node:url'
import { defineConfig } from 'vite'

export default defineConfig({
  root: fileURLToPath(new URL('.', import.meta.url)),
  oxc: { jsx: { importSource: 'preact' } },
  build: {
    outDir: '../../../dist/inspector',
    emptyOutDir: true,
    assetsDir: '',
    modulePreload: false,
    reportCompressedSize: false,
    // The first with `light-dark()`.
    target: ['chrome123', 'firefox120', 'safari17.5'],
    // The page shares a few small functions with the commands, and takes nothing else from their files.
    rolldownOptions: {
      checks: { bundlerTimings: false },
      external: /^node:/,
      treeshake: { moduleSideEffects: (id) => /[\\/]inspector[\\/]page[\\/]/.test(id) },
    },
  },
  plugins: [
    {
      name: 'nothing-from-node',
      renderChunk(code) {
        const [, name] = /^import\b.*["'](node:[^"']+)["']/m.exec(code) ?? []
        if (name) this.error(`The page uses code that needs ${name}, which a browser lacks.`)
      },
    },
  ],
})
