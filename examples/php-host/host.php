<?php

/**
 * A PHP host for promptscript. It starts runs, serves PHP functions as modules, and reports each AI call as a task.
 *
 *     php host.php WORKFLOW [PROMPT [FILE...]]   runs a workflow
 *     php host.php --module                      answers one call, as promptscript.toml has the runtime do
 *
 * A site defines its own hooks and then requires this file, which starts nothing.
 */

// phpcs:disable PSR1 -- It is one file to copy, and the hooks that it calls have no namespace.

declare(strict_types=1);

/** The functions that promptscript.toml declares. Each takes the input, then the parameters by name. */
const MODULES = ['keywords' => 'site_keywords', 'card' => 'site_card'];

/** Throw this for a failed result. From a write, it promises that nothing was done. */
final class ModuleFailure extends RuntimeException
{
}

/**
 * Counts words, where a site would ask its own model. It is declared as `ai`, so each call is a task.
 *
 * @return list<string>
 */
function site_keywords(string $text, int $count): array
{
    preg_match_all('/\p{L}{4,}/u', strtolower($text), $found);
    $uses = array_count_values($found[0]);
    arsort($uses);
    return array_slice(array_keys($uses), 0, $count) ?: throw new ModuleFailure('The text has no keywords.');
}

/**
 * Gives a file, as the name of one in the call's output folder.
 *
 * @param list<string> $tags
 */
function site_card(string $text, array $tags): string
{
    $page = '<!doctype html><meta charset="utf-8"><p>%s</p><small>%s</small>';
    $html = sprintf($page, htmlspecialchars($text), htmlspecialchars(implode(', ', $tags)));
    file_put_contents(PROMPTSCRIPT_CALL['output_dir'] . '/card.html', $html);
    return 'card.html';
}

/** Reads one request and prints its result. Any other exception is a crash, after which a write counts as unknown. */
function promptscript_serve(): void
{
    ini_set('display_errors', 'stderr');
    $request = json_decode((string) stream_get_contents(STDIN), true, flags: JSON_THROW_ON_ERROR);
    // For the functions that need its `key` or its `output_dir`.
    define('PROMPTSCRIPT_CALL', $request);
    // Standard output is for the result alone.
    ob_start();
    try {
        $function = MODULES[$request['function']];
        $result = ['success' => true, 'output' => $function($request['input'], ...$request['params'])];
    } catch (ModuleFailure $failure) {
        $result = ['success' => false, 'error' => $failure->getMessage()];
    } finally {
        fwrite(STDERR, (string) ob_get_clean());
    }
    echo json_encode($result, JSON_THROW_ON_ERROR);
}

/**
 * Calls the hooks that a `task` event stands for. One that the site has not defined is logged.
 *
 * @param array<string, mixed> $task
 */
function promptscript_task(array $task): void
{
    ['id' => $id, 'pid' => $pid, 'module' => $module] = $task;
    $calls = match ($task['state']) {
        'start' => [
            'ai_task_start' => [$id, $module, $task['progress_file']],
            'ai_task_register_pid' => [$id, $pid],
            'ai_process_add' => [$id, $pid, $module],
        ],
        'heartbeat' => ['ai_task_touch' => [$id], 'ai_process_update' => [$id, $pid]],
        'progress' => [
            'ai_task_progress' => [$id, $task['percent'], $task['message']],
            'ai_process_update' => [$id, $pid],
        ],
        'finish' => ['ai_task_finish' => [$id], 'ai_process_remove' => [$id]],
        'fail' => ['ai_task_fail' => [$id], 'ai_process_remove' => [$id]],
        'cancelled' => ['ai_task_cancelled' => [$id], 'ai_process_remove' => [$id]],
    };
    foreach ($calls as $name => $arguments) {
        function_exists($name) ? $name(...$arguments) : error_log("$name " . implode(' ', $arguments));
    }
}

/**
 * Carries out a command that runs a workflow, such as `run`, `approve` or `resume`, and gives its `end` event.
 *
 * No shell is involved. Write options as `--name=value` and put `--` before an id, so that no value becomes an option.
 *
 * @param list<string> $command
 * @param ?callable(array<string, mixed>): void $listener Hears each event as it happens.
 * @return array<string, mixed>
 */
function promptscript(array $command, ?callable $listener = null): array
{
    $binary = getenv('PROMPTSCRIPT_BIN') ?: 'promptscript';
    $streams = [['pipe', 'r'], ['pipe', 'w'], ['file', 'php://stderr', 'w']];
    $process = proc_open([$binary, '--json', '--project=' . __DIR__, ...$command], $streams, $pipes)
        ?: throw new RuntimeException("cannot start $binary");
    fclose($pipes[0]);
    [$open, $end] = [[], null];
    try {
        // A process that is killed may leave half a line.
        while (str_ends_with($line = (string) fgets($pipes[1]), "\n")) {
            $event = json_decode($line, true, flags: JSON_THROW_ON_ERROR | JSON_BIGINT_AS_STRING);
            if ($event['event'] === 'task') {
                promptscript_task($event);
                $open[$event['id']] = in_array($event['state'], ['finish', 'fail', 'cancelled'], true) ? null : $event;
            } elseif ($event['event'] === 'end') {
                $end = $event;
            }
            $listener && $listener($event);
        }
    } catch (Throwable $error) {
        proc_terminate($process);
        throw $error;
    } finally {
        fclose($pipes[1]);
        $status = proc_close($process);
        // No task may stay on the list because the runtime died or the listener threw.
        foreach (array_filter($open) as $task) {
            promptscript_task(['state' => 'fail'] + $task);
        }
    }
    return $end ?? throw new RuntimeException("$binary stopped with status $status before the run ended");
}

/** @param list<string> $arguments */
function promptscript_main(array $arguments): int
{
    if ($arguments === ['--module']) {
        promptscript_serve();
        return 0;
    }
    if ($arguments === []) {
        fwrite(STDERR, "usage: php host.php WORKFLOW [PROMPT [FILE...]]\n");
        return 2;
    }
    $files = array_map(fn (string $path): string => "--file=$path", array_slice($arguments, 2));
    $command = ['run', '--prompt=' . ($arguments[1] ?? ''), ...$files, '--', $arguments[0]];
    $end = promptscript($command, function (array $event): void {
        echo match ($event['event']) {
            'feedback' => "{$event['text']}\n",
            'output' => (is_string($event['value']) ? $event['value'] : json_encode($event['value'])) . "\n",
            'wait' => "{$event['question']} (promptscript approve {$event['id']})\n",
            default => '',
        };
    });
    echo $end['status'], $end['error'] ? ": {$end['error']['message']}" : '', "\n";
    return $end['status'] === 'completed' ? 0 : 1;
}

if (PHP_SAPI === 'cli' && get_included_files()[0] === __FILE__) {
    exit(promptscript_main(array_slice($argv, 1)));
}
