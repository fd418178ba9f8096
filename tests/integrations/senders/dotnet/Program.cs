// Plays an application for test_dotnet.py. The first argument names the scene.
using System.Net.Http.Json;
using System.Text.Json;
using Lazarus;

var options = new LazarusOptions { Component = args[1], OnWarning = Console.Error.WriteLine };
var patience = TimeSpan.FromSeconds(60);
void Say(object value) => Console.WriteLine(JsonSerializer.Serialize(value, JsonSerializerOptions.Web));

switch (args[0])
{
    case "words":
        Say(new[] { Enum.GetNames<ErrorType>(), Enum.GetNames<ErrorSeverity>(), Enum.GetNames<HealingActionType>() });
        break;
    case "crash":
        {
            using var bridge = new LazarusBridge(options);
            new ErrorForwarder(bridge).CaptureUnhandled();
            bridge.Report(new LazarusError { Message = "warming up" });
            await bridge.FlushAsync(patience);
            throw new InvalidOperationException("cannot save", new IOException("No space left on device"));
        }
    case "outage":
        {
            using var bridge = new LazarusBridge(options with { MaxQueuedBytes = 20_000 });
            var cycle = new List<object>();
            cycle.Add(cycle);
            var context = new Dictionary<string, object?> { ["cycle"] = cycle, ["nan"] = double.NaN, ["agentName"] = "a" };
            for (var n = 0; n < 200; n++)
                bridge.Report(new LazarusError { Message = $"failure {n} \ud800", Context = context });
            var heal = await bridge.RequestHealingAsync("x", HealingActionType.RESTART_SERVICE);
            Say(new { bridge.Dropped, heal, heard = await bridge.HeartbeatAsync() });
            if (Console.ReadLine() is not null)
                Say(new { flushed = await bridge.FlushAsync(patience), heard = await bridge.HeartbeatAsync() });
            break;
        }
    case "listen":
        {
            using var bridge = new LazarusBridge(options);
            bridge.Listen(new Dictionary<string, DirectiveHandler>
            {
                ["task_retry"] = (directive, _) => Task.FromResult(HealingResult.Done($"{directive.Arguments["taskId"]}")),
                ["AGENT_RELOAD"] = (_, _) => throw new TimeoutException("still busy"),
            });
            Console.ReadLine();
            break;
        }
    case "heal":
        {
            using var bridge = new LazarusBridge(options);
            var id = bridge.Report(new LazarusError { Message = "the cart looks wrong" });
            await bridge.FlushAsync(patience);
            Say(await bridge.RequestHealingAsync(id, HealingActionType.RESTART_SERVICE));
            break;
        }
    case "bare":
        {
            // HttpClient's defaults, with no bridge: chunked, enums as integers, nulls written.
            using var http = new HttpClient();
            http.DefaultRequestHeaders.Authorization = new("Bearer", Environment.GetEnvironmentVariable("LAZARUS_INGEST_TOKEN"));
            var sent = await http.PostAsJsonAsync($"{options.Endpoint}/ingest", new
            {
                Id = (string?)null,
                Source = "P4NTH30N",
                options.Component,
                Type = ErrorType.UNKNOWN,
                Severity = ErrorSeverity.WARN,
                Message = "the cart looks wrong",
                StackTrace = (string?)null,
                Context = new Dictionary<string, object?> { ["chromePid"] = 12, ["sessionId"] = null },
                Timestamp = DateTime.UtcNow,
                OccurredAt = default(DateTime),
                Tags = (string[]?)null,
            });
            var taken = await sent.EnsureSuccessStatusCode().Content.ReadFromJsonAsync<JsonElement>();
            foreach (var errorId in new[] { taken.GetProperty("ids")[0].GetString(), null })
            {
                var request = new { errorId, Action = HealingActionType.RESTART_SERVICE };
                var reply = await http.PostAsJsonAsync($"{options.Endpoint}/heal", request);
                Say((await reply.Content.ReadFromJsonAsync<HealingResult>())!);
            }
            break;
        }
}
