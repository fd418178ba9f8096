using System.Net.Http.Headers;
using System.Text.Json;
using System.Text.Json.Serialization;

namespace Lazarus;

/// <summary>Status is 0 when Lazarus did not answer.</summary>
internal readonly record struct Reply(int Status, JsonElement Body, string Problem)
{
    public bool Ok => Status is >= 200 and < 300;
}

/// <summary>Requests that never throw. No proxy and no redirect, so the token goes to one address only.</summary>
internal sealed class Connection(LazarusOptions options) : IDisposable
{
    public static readonly JsonSerializerOptions Json = new(JsonSerializerDefaults.Web)
    {
        DefaultIgnoreCondition = JsonIgnoreCondition.WhenWritingNull,
        NumberHandling = JsonNumberHandling.AllowNamedFloatingPointLiterals,
        Converters = { new JsonStringEnumConverter() },
        MaxDepth = 24,
    };

    private readonly HttpClient _http = new(new SocketsHttpHandler
    {
        UseProxy = false,
        AllowAutoRedirect = false,
        PooledConnectionLifetime = TimeSpan.FromMinutes(2),
    })
    {
        Timeout = Timeout.InfiniteTimeSpan,
        MaxResponseContentBufferSize = 4 * 1024 * 1024,
    };

    public static byte[] Encode<T>(T value) => JsonSerializer.SerializeToUtf8Bytes(value, Json);

    /// <summary>A POST if there is a body, else a GET.</summary>
    public async Task<Reply> AskAsync(string path, byte[]? body, int seconds, CancellationToken cancel)
    {
        try
        {
            using var limit = CancellationTokenSource.CreateLinkedTokenSource(cancel);
            limit.CancelAfter(TimeSpan.FromSeconds(seconds));
            using var request = Request(path, body);
            using var response = await _http.SendAsync(request, limit.Token).ConfigureAwait(false);
            var bytes = await response.Content.ReadAsByteArrayAsync(limit.Token).ConfigureAwait(false);
            return Read((int)response.StatusCode, bytes);
        }
        catch (OperationCanceledException)
        {
            return new(0, default, cancel.IsCancellationRequested ? "cancelled" : $"no answer within {seconds} s");
        }
        catch (Exception error)
        {
            return new(0, default, $"{error.Message}; check that Lazarus runs at LAZARUS_URL");
        }
    }

    public void Warn(string message)
    {
        try
        {
            options.OnWarning?.Invoke(message);
        }
        catch (Exception)
        {
            // The host's own callback failed, and there is nowhere left to say so.
        }
    }

    /// <summary>Waits longer after each failure in a row. Cancelling ends the wait without throwing.</summary>
    public static async Task BackOffAsync(int failures, CancellationToken cancel) =>
        await Task.Delay(250 << Math.Min(failures, 4), cancel).ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);

    public void Dispose() => _http.Dispose();

    private HttpRequestMessage Request(string path, byte[]? body)
    {
        var method = body is null ? HttpMethod.Get : HttpMethod.Post;
        var request = new HttpRequestMessage(method, options.Endpoint.TrimEnd('/') + path);
        if (body is not null)
            request.Content = new ByteArrayContent(body) { Headers = { ContentType = new("application/json") } };
        if (!string.IsNullOrWhiteSpace(options.Token))
            request.Headers.Authorization = new AuthenticationHeaderValue("Bearer", options.Token.Trim());
        return request;
    }

    private static Reply Read(int status, byte[] bytes)
    {
        try
        {
            var body = JsonSerializer.Deserialize<JsonElement>(bytes);
            var said = body.TryGetProperty("error", out var error) ? error.ToString() : "";
            return new(status, body, $"HTTP {status} {said}");
        }
        catch (Exception error) when (error is JsonException or InvalidOperationException)
        {
            // A web page that says 200 to everything has not taken the events.
            return new(0, default, $"HTTP {status} from something that is not Lazarus");
        }
    }
}
