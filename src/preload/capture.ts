// Makes this process's calls to providers go to an engine in this process, with no change to its clients.
import { Agent } from 'node:http'
import { Library, type LibraryOptions } from '../fetch/library.ts'
import { knownAddresses } from '../setup/addresses.ts'
import { BaseUrls } from '../setup/base-urls.ts'
import type { DotEnv } from '../setup/dot-env.ts'
import { outerRunOf } from '../setup/outer-run.ts'
import type { Settings } from '../setup/settings.ts'
import { Catcher } from './catcher.ts'
import { intercept } from './intercept.ts'

export interface Capture {
  library: Library
  strict: boolean
  release(this: void): void
}

export function capture(given: Settings, dotEnv: DotEnv, options?: LibraryOptions): Capture {
  const outer = outerRunOf(given.env)
  const library = new Library(outer ? given : new BaseUrls(given, dotEnv).settings, options)
  const { settings } = library
  const addresses = knownAddresses(settings)
  // Base-URL variables lead to the outer proxy, which would not know this process's runs.
  if (outer)
    for (const route of new Set(knownAddresses(settings, true).map(([, name]) => name)))
      addresses.push([`${outer.url}/${route}`, route])
  const strict = settings.mode === 'strict'
  const catcher = new Catcher({ addresses, strict, fetch: (input, init) => library.fetch(input, init) })
  return { library, strict, release: intercept(catcher, Agent.prototype) }
}
