//! References: locations that something outside Offcut uses.

use chrono_tz::Tz;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use offcut_rules::evidence::is_iceberg_metadata;
use offcut_rules::root::Root;
use offcut_rules::unreferenced::is_table_metadata;
use offcut_shared::Result;

use super::database::{Column, Database, Table, next_page};
use super::definition::{self, Fault};
use super::rows::{Cells, protected};

/// One entry of a source.
pub enum Reference {
    /// An absolute location that is in use.
    To(String),
    /// The current metadata file of an Iceberg table, which has yet to be followed.
    Pointer(String),
    /// All the locations that an Iceberg table uses. The first stands for the table.
    Table(Vec<String>),
    /// The entry names no location, for this reason.
    Unusable(String),
}

/// Something that uses files, and can say which: by their locations, or by an `Entry` of its own.
pub trait ReferenceSource<Entry = Reference>: Send {
    /// What people call it, such as a table's name.
    fn name(&self) -> &str;

    /// Streams all that it uses, a page at a time. The stream is complete only if it ends with no error, and
    /// nothing is concluded from one that is not.
    fn references(&mut self) -> BoxStream<'_, Result<Vec<Entry>>>;
}

/// A `[[references]]` part: a table in which each row names a location.
pub(super) struct ReferenceTable<'a> {
    database: &'a mut Database,
    root: &'a Root,
    part: &'a definition::Reference,
    table: Table,
    columns: Vec<Column>,
}

impl<'a> ReferenceTable<'a> {
    pub async fn open(
        database: &'a mut Database,
        root: &'a Root,
        number: usize,
        part: &'a definition::Reference,
    ) -> Result<Self, Fault> {
        let table = database.table(&format!("references.{number}.table"), &part.table).await?;
        let key = format!("references.{number}.location");
        let columns =
            part.location.columns().map(|name| table.column(&key, name)).collect::<Result<_, _>>()?;
        Ok(Self { database, root, part, table, columns })
    }
}

impl ReferenceSource for ReferenceTable<'_> {
    fn name(&self) -> &str {
        &self.table.name
    }

    fn references(&mut self) -> BoxStream<'_, Result<Vec<Reference>>> {
        let (root, part, columns) = (self.root, self.part, &self.columns);
        let resolve = move |values: Vec<Option<String>>| {
            let location = Cells { columns, values: &values, zone: Tz::UTC }.location(&part.location, 0);
            let joined = location
                .and_then(|location| Ok(protected(root, &location).ok_or("its location cannot be stored")?));
            match joined {
                Ok(joined) if is_table_metadata(&joined) && part.follow != Some(false) => {
                    Reference::Pointer(joined)
                }
                Ok(joined) => Reference::To(table_around(&joined).to_owned()),
                Err(cause) => Reference::Unusable(cause),
            }
        };
        // The table names no key to page by, so one query streams all of it.
        let rows = self.database.stream(self.table.select(columns), &[]);
        let turn = move |mut rows| async move {
            Ok(next_page(&mut rows).await?.map(|page| (page.into_iter().map(resolve).collect(), rows)))
        };
        stream::try_unfold(rows, turn).boxed()
    }
}

/// The table directory around a file of Iceberg's or Delta's metadata. Any other location is itself.
pub(super) fn table_around(location: &str) -> &str {
    let folded = location.to_ascii_lowercase();
    let iceberg = folded.rsplit_once('/').filter(|(_, name)| name.is_empty() || is_iceberg_metadata(name));
    let iceberg = iceberg.and_then(|(directory, _)| directory.strip_suffix("/metadata"));
    let table = folded.rfind("/_delta_log/").or(iceberg.map(str::len)).map(|end| &location[..end]);
    // In `s3://metadata/file`, that is the bucket's name.
    table.filter(|table| !table.is_empty() && !table.ends_with(":/")).unwrap_or(location)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_metadata_file_stands_for_its_table() {
        assert_eq!(table_around("s3://b/t/metadata/00001.metadata.json"), "s3://b/t");
        assert_eq!(table_around("s3://b/metadata/t/metadata/v1.json"), "s3://b/metadata/t");
        assert_eq!(table_around("/lake/t/_delta_log/_sidecars/1.parquet"), "/lake/t");
        for itself in [
            "s3://b/metadata/ns/t",
            "s3://metadata/v1.json",
            "/r/metadata/a.xml",
            "s3://b/t/my_metadata/f",
            "s3://b/t",
        ] {
            assert_eq!(table_around(itself), itself);
        }
    }
}
