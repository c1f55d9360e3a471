// The shapes of the server's answers (src/viewer/answers.h). Only the type checker reads this.

/**
 * @typedef {object} Overview
 * @property {string[]} files
 * @property {number} revision Grows when the files change.
 * @property {boolean} is_live
 * @property {boolean} can_compare
 * @property {boolean} starts_with_difference
 * @property {boolean} starts_with_own
 * @property {boolean} has_control
 * @property {string[]} groupings Of the table.
 * @property {boolean} is_store A fleet's store keeps no addresses.
 * @property {string} filters Those of the command line.
 * @property {string} trouble Why the newest data could not be read.
 * @property {string[]} [metrics] Absent while there is no data.
 * @property {string} [metric]
 * @property {string} [command]
 */

/**
 * @typedef {object} Change
 * @property {number} old
 * @property {number} new
 * @property {number} change
 * @property {number | null} ratio
 * @property {boolean} within_noise
 */

/**
 * @typedef {object} Head What every answer about costs begins with.
 * @property {string} metric
 * @property {string} unit
 * @property {number} total
 * @property {number} magnitude The sum of the costs without their signs.
 * @property {boolean} has_shares
 * @property {boolean} is_maximum Costs combine by maximum, not by sum.
 * @property {boolean} is_level Costs are what was taken, less what was given back.
 * @property {boolean} is_peak Costs are of one moment, whatever the range.
 * @property {number} unfiltered_total
 * @property {number} [samples] Absent for an exact metric.
 * @property {string} facts
 * @property {{kind: string, text: string}[]} gaps their texts are among the caveats too
 * @property {string[]} caveats
 * @property {string[]} warnings
 * @property {string} [old_facts]
 * @property {Change} [change]
 */

/**
 * @typedef {object} Functions Parallel lists.
 * @property {string[]} names
 * @property {string[]} short_names Empty where the name is short already.
 * @property {string[]} images
 * @property {string[]} files
 * @property {("cut" | "")[]} kinds
 */

/** @typedef {Head & {functions: Functions, node_counts: [number, number]}} FlameHead */

/** @typedef {number | Change | null | undefined} Cost */

/**
 * @typedef {object} TableRow
 * @property {string} name
 * @property {string} [image]
 * @property {string} [function]
 * @property {string} [file]
 * @property {number} [pid]
 * @property {number} [tid]
 * @property {string} [status]
 * @property {Cost} self
 * @property {Cost} total
 * @property {Cost} [calls]
 * @property {string} [via]
 * @property {number} [via_cost]
 * @property {string[]} [aliases]
 */

/**
 * The lists are by row.
 * @typedef {Head & {
 *   rows: TableRow[], short_names: string[], short_vias?: string[], function_files?: string[],
 * }} Table
 */

/**
 * @typedef {object} SamplesHead
 * @property {Functions} functions
 * @property {Record<string, {name: string, image: string, pid?: number, tid?: number}[]>} rows
 *   Of each table but that of functions.
 * @property {[name: string, count: number, bytes: number][]} columns
 * @property {boolean} has_lines The stacks tell the line of each call.
 * @property {string} caveat Empty unless the stacks are estimates.
 * @property {number} origin The microseconds of a URL's times at the start.
 */

/** @typedef {[fn: number, self: number, total: number, calls: number]} FunctionCost */
/** @typedef {[caller: number, callee: number, total: number, count: number, boolean]} Call */
/**
 * @typedef {Head & {
 *   functions: Functions, has_calls: boolean, costs: FunctionCost[], calls: Call[],
 * }} Calls
 */

/**
 * @typedef {object} ListingRow
 * @property {"file" | "line" | "origin" | "instruction" | "call" | "fold" | "note"} kind
 * @property {string} [text]
 * @property {string} [short_name]
 * @property {import("./names.js").Identity} [callee]
 * @property {string} [target]
 * @property {string} [comment]
 * @property {string} [loops]
 * @property {string} [file]
 * @property {number} [line]
 * @property {string} [address]
 * @property {number} [self]
 * @property {number} [total]
 * @property {boolean} [is_bound]
 * @property {number} [calls]
 * @property {boolean} [is_inlined]
 */

/**
 * @typedef {object} Listing
 * @property {string} name
 * @property {string} image
 * @property {string} file
 * @property {ListingRow[]} rows
 */

/** @typedef {Head & {listings: Listing[]}} Listings */

/**
 * @typedef {object} Span The longest of the calls that began at about one moment.
 * @property {string} name
 * @property {number} since In seconds, as is the next.
 * @property {number} until
 * @property {number} start In nanoseconds, as is the next.
 * @property {number} duration
 * @property {boolean} is_slow
 * @property {boolean} is_unfinished
 */

/**
 * @typedef {object} Lane
 * @property {string} name
 * @property {number} tid
 * @property {string} title Of its process, which the next one shortens.
 * @property {string} process
 * @property {number} pid
 * @property {boolean} is_only_thread
 * @property {number} whole At any time.
 * @property {number} total In the chosen range, as is the next.
 * @property {number} [waited]
 * @property {number[]} busy In equal slices of the time.
 * @property {number[]} [waiting]
 * @property {Span[]} [spans]
 */

/**
 * @typedef {object} Memory
 * @property {string} process
 * @property {number} pid
 * @property {number} processes
 * @property {[time: number, bytes: number][]} heap
 * @property {[time: number, bytes: number][]} rss
 * @property {number} peak
 * @property {number} peak_time
 */

/**
 * @typedef {object} Resident
 * @property {string} process
 * @property {number} pid
 * @property {{name: string, text: string}[]} parts
 * @property {{time: number, bytes: number, parts: number[]}[]} readings With the bytes of each part.
 */

/**
 * @typedef {object} Timeline Times are in seconds.
 * @property {number} start
 * @property {number} end
 * @property {number} origin The time of the profile's start.
 * @property {boolean} on_calendar Times count from 1970, not from the program's start.
 * @property {boolean} has_times
 * @property {number[]} readings When counters were read; empty if samples come at any time.
 * @property {Lane} all
 * @property {Lane[]} lanes
 * @property {number} hidden Threads that have no lane.
 * @property {{number: number, name: string, time: number}[]} marks
 * @property {string} unit
 * @property {string} busy_metric
 * @property {string} busy_unit
 * @property {Memory | null} memory
 * @property {Resident | null} resident
 */

/**
 * @typedef {object} ProfilerStatus
 * @property {"recording" | "failing" | "stopped"} state
 * @property {string} summary
 * @property {string} [trouble]
 * @property {number} running_seconds
 * @property {number} recording_seconds
 * @property {number} samples
 * @property {number} samples_per_second
 * @property {number} lost
 * @property {number} cpu_share
 * @property {number} files
 * @property {number} file_bytes
 */

/**
 * @typedef {object} Control
 * @property {string} folder
 * @property {{name: string, description: string}[]} events
 * @property {Record<string, string[]>} settings
 * @property {ProfilerStatus} [status] Absent while no daemon runs.
 * @property {string} [trouble]
 */

/**
 * @typedef {object} Loaded What a view has fetched, ready to draw.
 * @property {Head} [head]
 * @property {boolean} [isEmpty]
 * @property {boolean} [isOld] It shows the old side of a difference.
 * @property {string} [notice]
 * @property {() => void} draw
 */

/**
 * @typedef {object} View
 * @property {string} name In the URL.
 * @property {string} title
 * @property {HTMLElement} element
 * @property {HTMLElement[]} tools
 * @property {() => Promise<Loaded>} load
 */

export {};
