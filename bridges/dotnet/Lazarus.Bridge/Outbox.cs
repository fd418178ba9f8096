using System.Text.Json;
using System.Threading.Channels;

namespace Lazarus;

/// <summary>Sends events in batches, in order, and keeps them in memory while Lazarus is away.</summary>
internal sealed class Outbox(Connection connection, int maxBytes)
{
    private const int BatchEvents = 500;
    private const int BatchBytes = 1024 * 1024;

    private readonly Channel<byte[]> _queue = Channel.CreateUnbounded<byte[]>(new() { SingleReader = true });
    private long _bytes, _added, _settled, _dropped;

    public long Dropped => Interlocked.Read(ref _dropped);

    public void Add(byte[] line)
    {
        if (Interlocked.Add(ref _bytes, line.Length) <= maxBytes)
        {
            Interlocked.Increment(ref _added);
            if (_queue.Writer.TryWrite(line))
                return;
            Interlocked.Decrement(ref _added);
        }
        Interlocked.Add(ref _bytes, -line.Length);
        Interlocked.Increment(ref _dropped);
    }

    public void Drop(int count, string why)
    {
        Interlocked.Add(ref _dropped, count);
        connection.Warn($"Dropped {count} events for Lazarus: {why}");
    }

    public async Task<bool> FlushAsync(TimeSpan timeout, CancellationToken cancel)
    {
        var (wanted, started) = (Interlocked.Read(ref _added), Environment.TickCount64);
        while (Interlocked.Read(ref _settled) < wanted)
        {
            if (cancel.IsCancellationRequested || Environment.TickCount64 - started >= timeout.TotalMilliseconds)
                return false;
            await Task.Delay(10, CancellationToken.None).ConfigureAwait(false);
        }
        return true;
    }

    public async Task RunAsync(CancellationToken stopping)
    {
        using var closing = stopping.Register(() => _queue.Writer.TryComplete());
        while (!stopping.IsCancellationRequested && await _queue.Reader.WaitToReadAsync(CancellationToken.None))
        {
            var (batch, size) = (new List<byte[]>(), 0);
            while (batch.Count < BatchEvents && size < BatchBytes && _queue.Reader.TryRead(out var line))
            {
                batch.Add(line);
                size += line.Length;
            }
            if (!await DeliverAsync([.. batch], stopping))
                return;
            Interlocked.Add(ref _bytes, -size);
            Interlocked.Add(ref _settled, batch.Count);
        }
    }

    /// <summary>Tries until Lazarus has taken or refused each event. False if stopped first.</summary>
    private async Task<bool> DeliverAsync(byte[][] batch, CancellationToken stopping)
    {
        var body = AsList(batch);
        for (var failures = 0; !stopping.IsCancellationRequested; failures++)
        {
            var reply = await connection.AskAsync("/ingest", body, 10, stopping);
            if (reply.Status == 413 && batch.Length > 1)
                return await DeliverAsync(batch[..(batch.Length / 2)], stopping)
                    && await DeliverAsync(batch[(batch.Length / 2)..], stopping);
            if (reply.Status is 400 or 413)
            {
                Drop(batch.Length, reply.Problem);
                return true;
            }
            if (reply.Ok)
            {
                if (reply.Body.TryGetProperty("rejected", out var rejected)
                    && rejected.ValueKind == JsonValueKind.Array && rejected.GetArrayLength() > 0)
                    Drop(rejected.GetArrayLength(), rejected[0].ToString());
                return true;
            }
            if (failures == 0 && !stopping.IsCancellationRequested)
                connection.Warn($"Lazarus is not taking events ({reply.Problem}); they will be sent later");
            await Connection.BackOffAsync(failures, stopping);
        }
        return false;
    }

    private static byte[] AsList(byte[][] lines)
    {
        using var body = new MemoryStream();
        foreach (var line in lines)
        {
            body.Write(body.Length == 0 ? "["u8 : ","u8);
            body.Write(line);
        }
        body.Write("]"u8);
        return body.ToArray();
    }
}
