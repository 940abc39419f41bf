// Removes the shared files that no entry needs. A writer stores its entry first and then looks for its shared
// files, so it may find one that is about to go. So each is first only set aside, and whatever a new
// entry then needs is put back. If the prune is killed meanwhile, the next one does that.
import { existsSync, renameSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { isDigest } from '../key/digest.ts'
import { DirectoryStore } from '../stores/directory.ts'
import type { Store } from '../stores/store.ts'
import type { SurveyedFile } from './file-table.ts'
import type { CacheFiles } from './files.ts'
import { isUnneeded, retain, SET_ASIDE, type Survey } from './survey.ts'

const WAIT_MS = 200
/** An entry this young may still be waiting for its writer to store its shared files. */
const WRITING_MS = 60_000
const MOST_WAITS = 10

/** Afterwards the files that went are those in `survey` that have no users. */
export async function sweepShared(
  files: CacheFiles,
  store: Store,
  survey: Survey,
  step: () => void,
): Promise<void> {
  const { shared } = survey
  const [any] = shared.where((file) => file.isSetAside || isUnneeded(file))
  if (!any) return

  const newcomers = new Newcomers(files, survey)
  await newcomers.find()
  await files.visit(shared.where(isUnneeded), async (file) => {
    await move(store, inUse(file), aside(file))
    file.isSetAside = true
    step()
  })
  await newcomers.findTurns()
  await newcomers.find()
  for (let waits = 0; newcomers.areWaiting && waits < MOST_WAITS; waits++) {
    await sleep(WAIT_MS)
    await newcomers.follow()
  }
  // What lies behind a turn that has not arrived cannot be known, so all stay for the next prune.
  if (newcomers.areWaiting) retain(shared)

  const setAside = (): Iterable<SurveyedFile> => shared.where(({ isSetAside }) => isSetAside)
  await files.visit(setAside(), async (file) => file.users > 0 && move(store, aside(file), inUse(file)))
  await files.visit(setAside(), (file) => store.delete(aside(file)))
}

const inUse = ({ digest }: SurveyedFile): string => `shared/${digest}`
const wasRead = ({ size, isSetAside }: SurveyedFile): boolean => size > 0 || isSetAside
const aside = (file: SurveyedFile): string => inUse(file) + SET_ASIDE

/** At every moment the bytes are under one of the two names. */
async function move(store: Store, from: string, to: string): Promise<void> {
  if (store instanceof DirectoryStore) {
    if (existsSync(store.pathOf(from))) renameSync(store.pathOf(from), store.pathOf(to))
    return
  }
  const bytes = await store.get(from)
  if (!bytes) return
  await store.add(to, bytes)
  await store.delete(from)
}

/** Retains what is needed by the entries that the survey did not see, or saw before their shared files. */
class Newcomers {
  private readonly files: CacheFiles
  private readonly survey: Survey
  private readonly found = new Set<string>()
  private readonly followed = new Set<string>()
  private wanted: string[] = []

  constructor(files: CacheFiles, survey: Survey) {
    this.files = files
    this.survey = survey
    for (const { needs } of survey.entries.where(
      ({ recordedAt }) => recordedAt > survey.startedAt - WRITING_MS,
    ))
      for (const { digest } of needs) this.wanted.push(digest)
  }

  /** Whether one of them names a shared file that is not there yet. */
  get areWaiting(): boolean {
    return this.wanted.length > 0
  }

  async find(): Promise<void> {
    await this.files.visit(this.files.ids('answers'), async (id) => {
      if (this.found.has(id) || Number.isFinite(this.survey.entries.find(id)?.recordedAt)) return
      const file = await this.files.entry(id)
      if (file?.kind === 'ours') {
        this.found.add(id)
        this.wanted.push(...file.needs)
      } else {
        // Not all that it mentions is a shared file to wait for, and it may yet be recorded again.
        retain(file?.needs.flatMap((digest) => this.survey.shared.find(digest) ?? []) ?? [])
      }
    })
    await this.follow()
  }

  /** A writer takes a turn to stand for those before it, even one whose own entry has gone since. */
  async findTurns(): Promise<void> {
    for await (const id of this.files.ids('shared')) {
      const seen = this.survey.shared.find(id)
      if (isDigest(id) && !(seen && wasRead(seen))) this.wanted.push(id)
    }
  }

  async follow(): Promise<void> {
    const { files, survey, followed } = this
    const absent = new Set<string>()
    for (let digest = this.wanted.pop(); digest; digest = this.wanted.pop()) {
      if (followed.has(digest) || absent.has(digest)) continue
      const seen = survey.shared.find(digest)
      if (seen) retain([seen])
      const needs =
        seen && wasRead(seen) ? seen.needs.map((each) => each.digest) : (await files.shared(digest))?.needs
      if (needs) followed.add(digest)
      else absent.add(digest)
      for (const each of needs ?? []) this.wanted.push(each)
    }
    this.wanted = [...absent]
  }
}
