//! The records of an Avro file.
//!
//! The library decodes each value, and the blocks are unpacked here. Its own file reader refuses pyiceberg's deflated
//! blocks, which end in three stray bytes, and puts no limit on what a block unpacks to.

use std::collections::HashMap;
use std::error::Error;
use std::io::{BufRead, Read};
use std::sync::LazyLock;

use flate2::bufread::DeflateDecoder;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_avro_fast::Schema;
use serde_avro_fast::de::DeserializerState;
use serde_avro_fast::schema::SchemaMut;

use super::files::MAX_FILE_BYTES;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const MAGIC: &[u8] = b"Obj\x01";

#[derive(Deserialize)]
struct Header<'a> {
    #[serde(borrow)]
    meta: HashMap<&'a str, &'a [u8]>,
    sync: &'a [u8],
}

#[derive(Deserialize)]
struct Block<'a> {
    count: u64,
    data: &'a [u8],
    sync: &'a [u8],
}

/// The schema of a record that has these fields, and then the marker that ends a header or a block.
fn framing(fields: &str) -> Schema {
    let sync = r#"{"name": "sync", "type": {"type": "fixed", "name": "sync", "size": 16}}"#;
    format!(r#"{{"type": "record", "name": "frame", "fields": [{fields}, {sync}]}}"#)
        .parse()
        .expect("it is a schema")
}

static HEADER: LazyLock<Schema> =
    LazyLock::new(|| framing(r#"{"name": "meta", "type": {"type": "map", "values": "bytes"}}"#));
static BLOCK: LazyLock<Schema> =
    LazyLock::new(|| framing(r#"{"name": "count", "type": "long"}, {"name": "data", "type": "bytes"}"#));

/// Takes one value off the front of some bytes.
fn take<'a, T: Deserialize<'a>>(bytes: &mut &'a [u8], schema: &Schema) -> Result<T> {
    let mut state = DeserializerState::from_slice(bytes, schema);
    let value = T::deserialize(state.deserializer())?;
    *bytes = &bytes[bytes.len() - state.into_reader().fill_buf()?.len()..];
    Ok(value)
}

pub(super) fn records<T: DeserializeOwned>(file: &[u8]) -> Result<Vec<T>> {
    let mut rest = file.strip_prefix(MAGIC).ok_or("it is not an Avro file")?;
    let Header { meta, sync } = take(&mut rest, &HEADER)?;
    let mut schema: SchemaMut =
        str::from_utf8(meta.get("avro.schema").ok_or("it has no schema")?)?.parse()?;
    // No partition's value is needed, and a wide decimal would not fit the library's type.
    schema.nodes_mut().iter_mut().for_each(|node| node.logical_type = None);
    let (schema, codec) = (schema.freeze()?, meta.get("avro.codec").copied().unwrap_or(b"null"));
    let (mut records, mut room) = (Vec::new(), MAX_FILE_BYTES);
    // A writer may give each record a block of its own, so the blocks share one buffer and one decoder.
    let (mut unpacked, mut inflater) = (Vec::new(), DeflateDecoder::new(&[][..]));
    while !rest.is_empty() {
        let block: Block = take(&mut rest, &BLOCK)?;
        unpack(codec, block.data, room, &mut inflater, &mut unpacked)?;
        room = room.checked_sub(unpacked.len()).ok_or("it unpacks to over 256 MiB")?;
        let (mut data, before) = (unpacked.as_slice(), records.len());
        while !data.is_empty() {
            records.push(take(&mut data, &schema)?);
        }
        if block.sync != sync || (records.len() - before) as u64 != block.count {
            return Err("a block is not as long as it says".into());
        }
    }
    Ok(records)
}

/// Replaces what `unpacked` holds. It stops once it has more than `room` bytes.
fn unpack<'a>(
    codec: &[u8],
    data: &'a [u8],
    room: usize,
    inflater: &mut DeflateDecoder<&'a [u8]>,
    unpacked: &mut Vec<u8>,
) -> Result<()> {
    let reader: Box<dyn Read> = match codec {
        b"null" => Box::new(data),
        b"deflate" => {
            inflater.reset(data);
            Box::new(inflater)
        }
        b"zstandard" => Box::new(zstd::Decoder::with_buffer(data)?),
        b"bzip2" => Box::new(bzip2::bufread::BzDecoder::new(data)),
        b"snappy" => {
            let (data, _checksum) = data.split_last_chunk::<4>().ok_or("a block is cut off")?;
            let fits = snap::raw::decompress_len(data)? <= room;
            *unpacked = fits
                .then(|| snap::raw::Decoder::new().decompress_vec(data))
                .ok_or("it unpacks to over 256 MiB")??;
            return Ok(());
        }
        other => return Err(format!("its codec {} is unknown", other.escape_ascii()).into()),
    };
    unpacked.clear();
    reader.take(room as u64 + 1).read_to_end(unpacked)?;
    Ok(())
}
